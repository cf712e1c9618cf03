"""However a process ends, its events arrive or are counted."""

import contextlib
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from tests.support import finish_agent, free_port, run_agent, start_agent, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks and signals")

JOBS = """
        import concurrent.futures, multiprocessing, os, time, warnings
        warnings.filterwarnings("ignore", ".*fork.*")  # from 3.12, of any process with a thread

        def job(number):
            with observability.span("job"):
                return number
"""
OUTCOMES = "select status, count(*) from spans where $own group by all order by all"
LOSSES = "select place, events from losses where $own"


class Since:
    """A shared collector. In a query, `$own` picks the senders that began in this test."""

    def __init__(self, shared):
        self.url, self.port, self.process = shared.url, shared.port, shared.process
        self._shared = shared
        [self._start] = shared.column("select coalesce(max(seq), 0) from events")

    def rows(self, sql):
        earlier = f"select sender from events where seq <= {self._start} and sender is not null"
        return self._shared.rows(sql.replace("$own", f"sender not in ({earlier})"))


@pytest.fixture
def collector(own_collector):
    return Since(own_collector)


@contextlib.contextmanager
def stopped(collector):
    collector.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        collector.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(("method", "pools"), [("fork", 8), ("spawn", 1), ("forkserver", 1)])
def test_a_pool_that_kills_its_workers_loses_nothing(collector, method, pools):
    source = f"""{JOBS}
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            for _ in range({pools}):
                with context.Pool(2) as pool:
                    assert list(pool.imap(job, range(200))) == list(range(200))
            with context.Pool(1, maxtasksperchild=1) as pool:
                assert [pool.apply_async(job, [n]).get() for n in (1, 2)] == [1, 2]
            with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                assert pool.submit(job, 3).result() == 3
    """
    with tempfile.TemporaryDirectory() as folder:  # `tmp_path` is too long for a socket's name
        run_agent(source, collector.url, env={"TMPDIR": folder})
        assert list(Path(folder).iterdir()) == []
    assert collector.rows(OUTCOMES) == [["ok", pools * 200 + 3]]
    assert collector.rows(LOSSES) == []


def test_a_dying_child_does_not_make_its_removed_file_again(collector, tmp_path):
    """A signal takes time to arrive, and the sending thread works on meanwhile."""
    source = f"""{JOBS}
        from agents_devtools._delivery import backlog

        def die():
            (file := backlog.BacklogFile()).queued()
            os.unlink(backlog.path_of(os.getpid()))  # as its parent does after the signal
            file.delivered(backlog.now())

        (child := multiprocessing.get_context("fork").Process(target=die)).start()
        child.join()
    """
    (folder := tmp_path / "temporary").mkdir()
    run_agent(source, collector.url, env={"TMPDIR": str(folder)})
    assert list(folder.iterdir()) == []


def test_a_child_that_is_killed_delivers_first_and_ends_by_the_same_signal(collector):
    source = f"""{JOBS}
        def serve(ready):
            job(1)
            ready.set()
            time.sleep(600)

        for ending in ("terminate", "kill", "as a daemon"):
            ready = (context := multiprocessing.get_context("fork")).Event()
            child = context.Process(target=serve, args=[ready], daemon=True)
            child.start()
            ready.wait()
            if hasattr(child, ending):
                getattr(child, ending)()
                child.join()
                print(child.exitcode)
    """
    assert run_agent(source, collector.url).split() == ["-15", "-9"]
    assert collector.rows(OUTCOMES) == [["ok", 3]]


def test_work_done_just_after_another_childs_kill_is_delivered(collector):
    source = f"""{JOBS}
        def serve(pipe):
            while pipe.recv():
                job(1)
                observability.flush()
                time.sleep(0.002)
                pipe.send(job(2))

        context, children = multiprocessing.get_context("fork"), []
        for _ in range(10):
            ours, theirs = context.Pipe()
            children.append((context.Process(target=serve, args=[theirs]), ours))
            children[-1][0].start()
        for child, pipe in children:
            pipe.send(True)
            pipe.recv()
            child.kill()
    """
    run_agent(source, collector.url)
    assert collector.rows(OUTCOMES) == [["ok", 20]]
    assert collector.rows(LOSSES) == []


def test_a_child_that_cannot_deliver_before_its_kill_is_reported(collector):
    source = f"""{JOBS}
        import signal, sys

        def freeze():
            sys.setswitchinterval(60)
            for _ in range(1000):
                job(1)
            os.kill(os.getpid(), signal.SIGSTOP)

        child = multiprocessing.get_context("fork").Process(target=freeze)
        child.start()
        os.waitpid(child.pid, os.WUNTRACED)
        child.kill()
    """
    run_agent(source, collector.url)
    assert ["client", None] in collector.rows(LOSSES)


def test_pools_with_no_collector_give_their_results():
    source = f"""{JOBS}
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(sum(pool.map(job, range(4))))
    """
    assert run_agent(source, f"http://127.0.0.1:{free_port()}") == "6\n"


@pytest.mark.parametrize("ending", ["os._exit(3)", "os.execlp('sh', 'sh', '-c', 'exit 3')"])
def test_an_abrupt_end_delivers_first(collector, ending):
    source = f"""{JOBS}
        import pickle
        job(1)
        assert pickle.loads(pickle.dumps(os._exit)).__name__ == "_exit"
        {ending}
    """
    run_agent(source, collector.url, status=3)
    assert collector.rows(OUTCOMES) == [["ok", 1]]


class Busy:
    """Stands before a collector. While it is shut it passes on nothing large, and answers pings."""

    def __init__(self, collector):
        self.pings, self.is_open = 0, threading.Event()
        self._port = collector.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.bind(address := self._listener.getsockname())
        self.url = f"http://127.0.0.1:{address[1]}"
        self._start(self._accept)
        self._start(self._answer)

    def close(self):
        self.is_open.set()
        self._listener.close()
        self._udp.close()

    def _start(self, work, *arguments):
        def quietly():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=quietly, daemon=True).start()

    def _answer(self):
        while True:
            self._udp.sendto(b"busy", self._udp.recvfrom(64)[1])
            self.pings += 1

    def _accept(self):
        while True:
            near, far = (
                self._listener.accept()[0],
                socket.create_connection(("127.0.0.1", self._port)),
            )
            self._start(self._pass, near, far)
            self._start(self._pass, far, near)

    def _pass(self, source, target):
        with target:
            while data := source.recv(65536):
                if len(data) > 1000:
                    self.is_open.wait()
                target.sendall(data)


BURST = """
        with observability.span("work"):
            observability.flush(30)
            print(flush=True)
            input()
            for _ in range(12):
                observability.emit("large", {"text": "a" * 600_000})
"""
LARGE = "select count(*) from events where type = 'large' and $own"


def begin_burst(url, folder):
    agent = start_agent(BURST, url, folder=folder)
    agent.stdout.readline()
    return agent


def test_a_collector_answers_pings(collector):
    with socket.socket(type=socket.SOCK_DGRAM) as asking:
        asking.settimeout(30)
        asking.connect(("127.0.0.1", collector.port))
        asking.send(b"something else")
        asking.send(b"agents-devtools?")
        assert asking.recv(64) in (b"idle", b"busy")


def test_an_exit_waits_for_a_busy_collector(collector, tmp_path):
    with contextlib.closing(Busy(collector)) as busy:
        agent = begin_burst(busy.url, tmp_path)
        print(file=agent.stdin, flush=True)
        wait_for(lambda: busy.pings > 25)  # more than fit into the time that silence may last
        busy.is_open.set()
        finish_agent(agent)
    assert (collector.rows(LARGE), collector.rows(OUTCOMES)) == ([[12]], [["ok", 1]])


def assert_the_rest_is_counted(collector):
    lost = f"select ({LARGE}) + sum(events) from losses where place = 'client' and $own"
    wait_for(lambda: collector.rows(lost) == [[13]])  # with the span's end
    own = "run_id in (select run_id from spans where $own)"
    runs = collector.rows(f"select status, incomplete from runs where {own}")
    assert runs == [["unknown", True]]


def test_ctrl_c_ends_the_wait_and_the_rest_is_counted(collector, tmp_path):
    with contextlib.closing(Busy(collector)) as busy:
        agent = begin_burst(busy.url, tmp_path)
        print(file=agent.stdin, flush=True)
        wait_for(lambda: busy.pings)
        agent.send_signal(signal.SIGINT)
        finish_agent(agent)
        assert_the_rest_is_counted(collector)


def test_the_wait_has_a_limit_and_the_rest_is_counted(collector):
    shorter = """
        from agents_devtools_protocol import limits
        limits.CLIENT_DELIVERY_SECONDS = 0.2
    """
    with contextlib.closing(Busy(collector)) as busy:
        run_agent(shorter + BURST.replace("input()", ""), busy.url)
        assert_the_rest_is_counted(collector)


def test_a_collector_that_was_stopped_learns_what_it_missed(collector, tmp_path):
    agent = begin_burst(collector.url, tmp_path)
    with stopped(collector):
        print(file=agent.stdin, flush=True)
        finish_agent(agent)
    assert_the_rest_is_counted(collector)


@pytest.mark.slow
def test_a_burst_of_large_events_outgrows_the_usual_queue(collector):
    source = """
        from agents_devtools_protocol import limits
        observability.emit("first")
        observability.flush(30)
        observability._emitter.transport._capacity = limits.MIB  # in the place of 64 MiB
        for _ in range(12):
            observability.emit("large", {"text": "a" * 600_000})
    """
    run_agent(source, collector.url)
    assert (collector.rows(LARGE), collector.rows(LOSSES)) == ([[12]], [])
