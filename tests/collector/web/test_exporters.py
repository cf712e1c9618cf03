"""Stock exporters, also where they are set up for another server."""

import gzip
import json
import os
import socket
import ssl
import zlib

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from agents_devtools_collector.base import ports
from agents_devtools_collector.sources.unpacking import zstd
from agents_devtools_protocol import limits
from tests.support import T0, free_port, wait_for

pytestmark = pytest.mark.slow

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
DIRECT = [("grpc.enable_http_proxy", 0)]


@pytest.fixture
def with_grpc(start_collector):
    def start(*arguments, **environment):
        port = free_port()
        env = os.environ | {"AGENTS_DEVTOOLS_GRPC_PORT": str(port)} | environment
        return start_collector(*arguments, port=free_port(), env=env), port

    return start


def export(port, body=b"", token=None):
    with grpc.insecure_channel(f"127.0.0.1:{port}", DIRECT) as channel:
        metadata = [("authorization", f"Bearer {token}")] if token else []
        try:
            channel.unary_unary(EXPORT)(body, metadata=metadata, timeout=60)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def reasons(collector):
    return collector.column(
        "select json_keys(payload, 'reasons')[1] from events "
        "where type = 'devtools:refused' order by seq"
    )


def test_the_grpc_exporter_works_and_what_it_loses_is_counted(with_grpc):
    collector, port = with_grpc()
    assert f"(gRPC: http://127.0.0.1:{port})" in collector.stderr
    provider = TracerProvider()
    exporter = OTLPSpanExporter(
        f"http://127.0.0.1:{port}",
        compression=grpc.Compression.Gzip,
        channel_options=tuple(DIRECT),
        timeout=60,
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {"gen_ai.tool.name": "tide", "api_key": "hunter2hunter2", "long": "x" * 5_000_000}
    provider.get_tracer("test").start_span("tide", attributes=attributes).end()
    provider.shutdown()
    [[name, key]] = collector.rows("select name, attributes->>'api_key' from spans")
    assert (name, "hunter2" in key) == ("tide", False)

    assert export(port, b"\xff\xff") == "INVALID_ARGUMENT"
    assert export(port, bytes(limits.OTLP_BODY_BYTES + 1)) == "RESOURCE_EXHAUSTED"
    undecodable, too_large = wait_for(lambda: (found := reasons(collector))[1:] and found)
    assert "not OTLP protobuf" in undecodable
    assert "under 64 MiB" in too_large


def test_grpc_needs_the_token(with_grpc):
    _, port = with_grpc("--token", "sesame")
    assert [export(port, token=one) for one in (None, "wrong", "sesame")] == [
        *["UNAUTHENTICATED"] * 2,
        "OK",
    ]


def test_a_sender_at_the_wrong_port_is_told_what_to_set(with_grpc):
    collector, port = with_grpc()
    assert export(collector.port) == "UNAVAILABLE"
    hung_up = pytest.raises((ssl.SSLError, ConnectionError))
    with socket.create_connection(("127.0.0.1", port)) as plain, hung_up:
        ssl.create_default_context().wrap_socket(plain, server_hostname="localhost")
    assert set(reasons(collector)) == {
        f"A sender to port {collector.port} speaks gRPC. "
        f"Set OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{port}.",
        f"A sender to port {port} speaks TLS, which is not served. "
        "Begin its endpoint with http://, not https://.",
    }
    assert collector.column("select distinct rule from findings") == ["events-lost"]


def test_without_the_extra_grpc_is_counted(with_grpc, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['grpc'] = None")
    collector, port = with_grpc(PYTHONPATH=str(tmp_path))
    assert export(port) == "UNAVAILABLE"
    assert "http/protobuf" in reasons(collector)[0]
    assert "its extra `grpc`" in reasons(collector)[0]


def test_encodings(collector):
    def post(encoding, pack, number=1):
        span = {
            "traceId": "a" * 32,
            "spanId": f"{number:016}",
            "name": encoding,
            "endTimeUnixNano": T0 * 10**6,
        }
        body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
        headers = {"Content-Type": "application/json", "Content-Encoding": encoding}
        return collector.request("POST", "/v1/traces", pack(body), headers)[0]

    packers = {"zstd": zstd.compress, "gzip": gzip.compress, "deflate": zlib.compress}
    for number, (encoding, pack) in enumerate(packers.items(), 1):
        assert post(encoding, pack, number) == 200
        assert post(encoding, lambda body, pack=pack: pack(body)[:-9]) == 400
    assert post("zstd", lambda _: zstd.compress(bytes(limits.OTLP_BODY_BYTES + 1))) == 413
    assert [post(encoding, bytes) for encoding in ("snappy", "br")] == [415, 415]
    assert collector.column("select name from spans order by span_id") == list(packers)
    assert len(reasons(collector)) == 6
    assert "OTEL_EXPORTER_OTLP_COMPRESSION" in reasons(collector)[-1]


def test_langfuse_s_path(collector):
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "tide", "endTimeUnixNano": T0 * 10**6}
    body = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
    headers = {"Content-Type": "application/json", "Authorization": "Basic cGs6c2s="}
    assert collector.request("POST", "/api/public/otel/v1/traces", body, headers)[0] == 200
    assert collector.column("select name from spans") == ["tide"]


def test_where_binding_would_succeed_a_served_port_is_still_left_alone(monkeypatch):
    """A free socket stands in for the bind that macOS allows beside another server's."""
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setenv("AGENTS_DEVTOOLS_OTLP_PORT", str(other.getsockname()[1]))
        monkeypatch.setattr(ports.sys, "platform", "darwin")
        monkeypatch.setattr(socket, "create_server", lambda *_, **__: "bound")
        assert ports.bind_otlp("127.0.0.1") is None
    assert ports.bind_otlp("127.0.0.1") == "bound"
