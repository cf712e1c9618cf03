"""Start the product as it ships, talk to it, and print figures."""

import http.client
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import json

COMMAND = [sys.executable, "-m", "agents_devtools_collector"]


class Served:
    def __init__(self, port: int, process: "subprocess.Popen[bytes] | None" = None) -> None:
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.process = process
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def call(self, path: str, body: bytes | None = None, kind: str = "application/json") -> bytes:
        method = "GET" if body is None else "POST"
        try:
            self._connection.request(method, path, body, {"Content-Type": kind})
            reply = self._connection.getresponse()
        except OSError:
            self._connection.close()
            raise
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{path} answered {reply.status}: {content[:300]!r}")
        return content

    def value(self, sql: str) -> Any:
        return json.decode(self.call("/api/query", json.encode({"sql": sql})))["rows"][0][0]

    def expect_events(self, total: int) -> None:
        if (stored := self.value("select count(*) from events")) != total:
            raise RuntimeError(f"{total:,} events were sent and {stored:,} arrived")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def collector(*arguments: object) -> Iterator[Served]:
    port = free_port()
    command = [*COMMAND, *map(str, (*arguments, "--no-open", "-p", port, "--ui-port", port))]
    environment = os.environ | {"AGENTS_DEVTOOLS_OTLP_PORT": "0"}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        served = Served(port, process)
        try:
            while True:
                try:
                    served.call("/health")
                    break
                except OSError:
                    if process.poll() is not None:
                        raise RuntimeError(f"{command} did not start") from None
                    time.sleep(0.005)
            yield served
        finally:
            process.terminate()


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def report(label: str, samples: Sequence[float], unit: str) -> None:
    """The median, with the range of the samples."""

    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    spread = f"  ({figure(min(samples))} to {figure(max(samples))})" if len(samples) > 1 else ""
    print(f"{label:<58} {figure(statistics.median(samples)):>9} {unit}{spread}", flush=True)
