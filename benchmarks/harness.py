"""Start the product as it ships, talk to it, and print figures."""

import http.client
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from msgspec import Struct, json

COMMAND = [sys.executable, "-m", "agents_devtools_collector"]
OURS = "agents-devtools"
RATE = "a second"
ROOT = Path(__file__).parent.parent

# `--beside` sets this for each of its rounds, which has no peers and prints its figures as JSON.
ROUND_VARIABLE = "BENCHMARKS_ROUND"
IS_ROUND = ROUND_VARIABLE in os.environ

# No benchmark may touch the user's own history, or be changed by their settings for it.
_HOME = tempfile.TemporaryDirectory(prefix="agents-devtools-home-", ignore_cleanup_errors=True)
os.environ["AGENTS_DEVTOOLS_HOME"] = _HOME.name
for _name in ("NO_HISTORY", "HISTORY_DAYS", "HISTORY_SIZE"):
    os.environ.pop(f"AGENTS_DEVTOOLS_{_name}", None)

T = TypeVar("T")


class Figure(Struct):
    label: str
    value: float
    unit: str


@dataclass(frozen=True)
class Setup:
    tiny: bool
    v1_url: str | None

    def size(self, full: int, tiny: int) -> int:
        return tiny if self.tiny else full

    def peer_python(self, name: str) -> Path | None:
        """The interpreter of an environment that `make benchmarks` has made."""
        return self.peer(f"{name}/bin/python", f"the peers of benchmarks/peers/{name}.txt")

    def peer(self, path: str, name: str) -> Path | None:
        """A program that `make benchmarks` has installed."""
        if IS_ROUND:
            return None
        if not self.tiny and (program := ROOT / ".peers" / path).exists():
            return program
        print(f"Left out: {name}")
        return None


class Served:
    def __init__(self, url: str, pid: int = 0) -> None:
        self.url = url
        self.pid = pid
        self.seconds_to_start = 0.0
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)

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

    def get(self, path: str) -> Any:
        return json.decode(self.call(path))

    def value(self, sql: str) -> Any:
        return json.decode(self.call("/api/query", json.encode({"sql": sql})))["rows"][0][0]

    def expect(self, total: int, view: str = "events") -> None:
        check_arrived(total, self.value(f"select count(*) from {view}"))

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident memory, or with `VmHWM` its peak. Linux only."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def check_arrived(sent: int, arrived: int) -> None:
    if arrived != sent:
        raise RuntimeError(f"{sent:,} were sent and {arrived:,} arrived")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def server(
    command: Sequence[object], port: int, health: str, environment: Mapping[str, str]
) -> Iterator[Served]:
    """Run `command` from when the path `health` answers."""
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        list(map(str, command)), stdout=quiet, stderr=quiet, env={**os.environ, **environment}
    ) as process:
        served = Served(f"http://127.0.0.1:{port}", process.pid)
        try:
            while not served.seconds_to_start:
                try:
                    served.call(health)
                    served.seconds_to_start = time.perf_counter() - started
                except OSError:
                    if process.poll() is not None:
                        raise RuntimeError(f"{command} did not start") from None
                    time.sleep(0.005)
            yield served
        finally:
            process.terminate()


@contextmanager
def collector(*arguments: object) -> Iterator[Served]:
    port = free_port()
    command = [*COMMAND, *arguments, "--no-open", "-p", port, "--ui-port", port]
    with server(command, port, "/health", {"AGENTS_DEVTOOLS_OTLP_PORT": "0"}) as served:
        yield served


def in_turns(rounds: int, contenders: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Each runs once a round, so that a slow spell of the machine falls on all."""
    if IS_ROUND:
        rounds = max(rounds // 3, 1)
        contenders = {OURS: contenders[OURS]} if OURS in contenders else contenders
    results: dict[str, list[T]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return results


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def report(label: str, samples: Sequence[float], unit: str) -> None:
    if IS_ROUND:
        print(json.encode(Figure(label, statistics.median(samples), unit)).decode())
    else:
        print(f"{label:<60} {summary(samples, unit)}", flush=True)


def compare(label: str, samples: Mapping[str, Sequence[float]], unit: str) -> None:
    """Each one's figure, and how many times better ours was in the same round."""
    if IS_ROUND:
        report(label, samples[OURS], unit)
        return
    print(label)
    for name, figures in samples.items():
        line = f"  {name:<20} {summary(figures, unit):<48}"
        if name != OURS and unit != "%":
            pairs = zip(figures, samples[OURS], strict=True)
            is_rate = unit == RATE
            ratios = [ours / theirs if is_rate else theirs / ours for theirs, ours in pairs]
            line += f" ratio {summary(ratios, '×')}"
        print(line.rstrip(), flush=True)


def summary(samples: Sequence[float], unit: str) -> str:
    """The median, with the range of the samples."""

    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    spread = f"  ({figure(min(samples))} to {figure(max(samples))})" if len(samples) > 1 else ""
    return f"{figure(statistics.median(samples)):>9} {unit}{spread}"
