"""The archive on a real object store. docs/fleet.md has the command."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import obstore.store
import pytest

from benchmarks import workload
from tests.collector.export import clickhouse
from tests.support import T0, Collector, cli, event, free_port, wait_for

KEY, SECRET = "tester", "made-up"
HOUR = 3_600_000


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": KEY, "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{ending}": free_port() for part in parts for ending in ("", ".grpc")}
    weed = Path(shutil.which(os.environ.get("WEED", "weed"))).resolve()
    command = [weed, "server", f"-dir={folder}", "-s3", "-volume.max=20"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=1024", *(f"-{flag}={n}" for flag, n in ports.items())]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            process.url = f"http://127.0.0.1:{ports['s3.port']}"
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            patch.setenv("AWS_ENDPOINT_URL", process.url)
            patch.setenv("AWS_ACCESS_KEY_ID", KEY)
            patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
            wait_for(make_bucket, 90)
            yield process
        finally:
            process.kill()


def bucket():
    return obstore.store.S3Store("agents", client_options={"allow_http": True})


def make_bucket():
    try:
        return bucket().put("made", b"an administrator's first write makes the bucket")
    except obstore.exceptions.BaseError:
        return None


def ours(sql, *arguments):
    result = cli("query", sql, *arguments, "--format", "json", timeout=600)
    assert (result.returncode, result.stderr) == (0, "")
    return list(json.loads(result.stdout)[0].values())


def clickhouses(store, prefix, sql):
    engine = f"S3('{store.url}/agents/{prefix}/day=*/*/*.parquet', '{KEY}', '{SECRET}', 'Parquet')"
    return clickhouse.ask(engine, sql)[0]


def archiving(collector):
    return collector.get("/health")["archive"]


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [
        ("s3://agnets/a", SECRET, "NoSuchBucket"),
        ("s3://agents/a", "wrong", "SignatureDoesNotMatch"),
    ],
)
def test_a_wrong_bucket_or_key_stops_the_start(store, url, secret, cause):
    env = os.environ | {"AWS_SECRET_ACCESS_KEY": secret}
    result = cli("--archive", url, "--no-open", "-p", 0, "--ui-port", 0, env=env, timeout=30)
    print(result.stderr)
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_three_collectors_a_kill_and_a_pause(store, tmp_path):
    ports = [free_port() for _ in range(3)]

    def start(n):
        flags = ("--archive", "s3://agents/fleet", "--record", tmp_path / f"{n}.ndjson")
        return Collector(*flags, port=ports[n])

    def send(n):
        """Each batch until it is acknowledged."""
        sent = 0
        while not done.wait(0.05):
            batch = [
                event("n", sent + k, agent=f"Agent{n}", id=f"{n}-{sent + k}") for k in range(50)
            ]
            wait_for(lambda: acknowledged(n, batch, sent), 120)  # noqa: B023 - used at once
            sent += len(batch)
        return sent

    def acknowledged(n, batch, first):
        try:
            collectors[n].send(*batch, sender=f"client-{n}", first=first)
        except OSError:
            return False
        return True

    def have_archived_more():
        before = [one.get("/health")["total"] for one in collectors]

        def is_past(collector, total):
            health = collector.get("/health")
            return health["total"] - health["archive"]["lag"] > total

        wait_for(lambda: all(map(is_past, collectors, before)), 90)

    collectors, done = [start(n) for n in range(3)], threading.Event()
    try:
        with ThreadPoolExecutor(3) as pool:
            senders = [pool.submit(send, n) for n in range(3)]
            try:
                have_archived_more()
                store.send_signal(signal.SIGSTOP)
                # Their uploads now lie unanswered in the store's sockets, and land when it wakes.
                wait_for(lambda: all(archiving(one)["error"] for one in collectors), 120)
                print(archiving(collectors[0]))
                collectors[0].kill()
                collectors[0] = start(0)
                store.send_signal(signal.SIGCONT)
                have_archived_more()
            finally:
                done.set()
            total = sum(sender.result() for sender in senders)
    finally:
        store.send_signal(signal.SIGCONT)
        for one in collectors:
            one.stop()
    counted = "select count(*), count(distinct payload), count(distinct agent) from {}"
    assert ours(counted.format("events"), "s3://agents/fleet") == [total, total, 3]
    assert clickhouses(store, "fleet", counted.format("agent_events")) == [[total, total, 3]]
    assert sum(row[2] for row in clickhouses(store, "fleet", clickhouse.ERRORS)) == total
    print(f"{total:,} acknowledged, and each archived once")


def test_a_long_archive(store, tmp_path):
    """A day of events. One file of the benchmarks' is sent again and again, with new ids."""
    total = int(os.environ.get("ARCHIVE_EVENTS", 10_000_000))
    rate, bodies = int(os.environ.get("ARCHIVE_RATE", 50_000)), workload.bodies(100_000, 1000)
    own_time, own_id = (
        re.compile(rb'(?<="timestamp":)\d+'),
        re.compile(rb'(?<=Id":")(?=[0-9a-f]{12})'),
    )
    forms = [own_id.sub(b"@ID@", own_time.sub(b"@TIME@", body)) for body in bodies]
    midnight = T0 - T0 % (24 * HOUR)
    collector = Collector("--archive", "s3://agents/long", "--record", tmp_path / "long.ndjson")
    try:
        started, lags = time.perf_counter(), []
        for n in range(total // 1000):
            moment = midnight + n * 1000 * 24 * HOUR // total
            body = (
                forms[n % 100]
                .replace(b"@TIME@", b"%d" % moment)
                .replace(b"@ID@", b"%x" % (n // 100))
            )
            assert collector.request("POST", "/ingest", body)[0] == 204
            time.sleep(max(started + (n + 1) * 1000 / rate - time.perf_counter(), 0))
            if n % (total // 10_000) == 0:
                lags.append(archiving(collector)["lag"])
        sent = time.perf_counter() - started
        wait_for(lambda: archiving(collector)["lag"] == 0, 900)
        archived = time.perf_counter() - started
    finally:
        collector.stop()
    (tmp_path / "long.ndjson").unlink()
    sizes = [one["size"] for page in bucket().list("long") for one in page]
    print(f"Sent at {total / sent:,.0f} a second, archived at {total / archived:,.0f}; lags {lags}")
    print(f"{len(sizes)} files, {sum(sizes) / total:.0f} bytes an event")
    assert clickhouses(store, "long", "select count(), uniqExact(seq) from agent_events") == [
        [total] * 2
    ]

    since, until = (datetime.fromtimestamp((midnight + n * HOUR) / 1000, UTC) for n in (12, 13))
    started = time.perf_counter()
    hour = ("s3://agents/long", "--since", since.isoformat(), "--until", until.isoformat())
    opened = Collector("open", *hour)
    try:
        wait_for(lambda: opened.get("/api/status")["events"])
        first_rows = time.perf_counter() - started
        [count] = opened.column("select count(*) from events")
        whole = time.perf_counter() - started
        print(f"An hour: first rows in {first_rows:.1f} s, all {count:,} in {whole:.1f} s")
    finally:
        opened.stop()
    assert count == pytest.approx(total / 24, abs=1000)
