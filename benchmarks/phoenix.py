"""Arize Phoenix as a peer: on loopback only, with its telemetry off."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import json

from benchmarks.harness import Served, free_port, server

# It has no setting that keeps gRPC off the other interfaces.
_WITHOUT_GRPC = """
from phoenix.server import grpc_server, main
async def stay_off(self): pass
grpc_server.GrpcServer.__aenter__ = stay_off
main.main()
"""
_COUNT = json.encode({"query": "{ projects { edges { node { recordCount } } } }"})


@contextmanager
def phoenix(python: Path, within: Path | None = None) -> Iterator[Served]:
    port = free_port()
    with tempfile.TemporaryDirectory(dir=within) as folder:
        environment = {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(port),
            "PHOENIX_WORKING_DIR": folder,
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        }
        with server([python, "-c", _WITHOUT_GRPC, "serve"], port, "/healthz", environment) as up:
            yield up


def spans_in(served: Served) -> int:
    projects = json.decode(served.call("/graphql", _COUNT))["data"]["projects"]["edges"]
    return sum(project["node"]["recordCount"] for project in projects)
