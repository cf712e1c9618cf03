"""The agent is never harmed, whatever the collector does; and what is lost is counted."""

import http.server
import json
import socket
import sys
import threading

import pytest

from agents_devtools import devtools
from tests.support import finish_agent, free_port, run_agent, start_agent, wait_for


@pytest.fixture
def hung_url():
    with socket.create_server(("127.0.0.1", 0)) as never_answers:
        yield f"http://127.0.0.1:{never_answers.getsockname()[1]}"


def test_exit_with_a_hung_collector(hung_url):
    source = """
        observability.emit("x", {"text": "a" * 5_000_000})
        assert observability.flush(0.05) is False
        raise SystemExit(7)
    """
    assert run_agent(source, hung_url, status=7) == ""


def test_exit_with_no_collector():
    url = f"http://127.0.0.1:{free_port()}"
    assert run_agent("observability.emit('x'); print('done')", url) == "done\n"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_deliver_their_own_events_once(collector, method):
    source = f"""
        import multiprocessing, warnings
        warnings.filterwarnings("ignore", ".*fork.*")  # from 3.12, of any process with a thread

        def work():
            with observability.span("child"): ...

        if __name__ == "__main__":
            for _ in range(5):
                observability.emit("parent")
            context = multiprocessing.get_context({method!r})
            children = [context.Process(target=work) for _ in range(3)]
            for child in children: child.start()
            for child in children: child.join()
    """
    run_agent(source, collector.url)
    counts = "select count(*), count(distinct sender), count(distinct subject) from events"
    assert collector.rows(counts) == [[11, 4, 3]]


def test_events_from_exit_handlers_finalisers_and_signals_arrive(collector):
    source = """
        import atexit, gc, signal

        class Cyclic:
            def __init__(self): self.me = self
            def __del__(self): observability.emit("finaliser")

        class Global:
            def __del__(self, emit=observability.emit): emit("shutdown")

        kept = Global()
        atexit.register(observability.emit, "atexit")
        signal.signal(signal.SIGINT, lambda *_: observability.emit("signal"))
        signal.raise_signal(signal.SIGINT)
        gc.set_threshold(1)
        for _ in range(500):
            Cyclic()
            observability.emit("main", {"nested": [{}]})
        gc.collect()
    """
    run_agent(source, collector.url)
    assert dict(collector.rows("select type, count(*) from events group by 1")) == {
        **{"main": 500, "finaliser": 500},
        **{"signal": 1, "atexit": 1, "shutdown": 1},
    }


def test_a_signal_that_the_program_blocks_waits_for_it(shared_collector):
    source = """
        import os, signal

        with observability.span("starts both of our threads"):
            observability.flush(30)
            assert signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]) == set()
            os.kill(os.getpid(), signal.SIGTERM)
            print(signal.sigwait([signal.SIGTERM]).name)
    """
    assert run_agent(source, shared_collector.url) == "SIGTERM\n"


def test_the_first_event_may_come_from_an_exit_handler(collector):
    run_agent("import atexit; atexit.register(observability.emit, 'late')", collector.url)
    assert collector.column("select type from events") == ["late"]


def test_many_threads_lose_nothing(watched):
    def emit_many():
        for n in range(2_000):
            watched.hook.emit("x", {"n": n})

    threads = [threading.Thread(target=emit_many) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(watched.payloads()) == 16_000


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_memory_levels_off_while_the_collector_is_down(start_collector, tmp_path):
    source = """
        import gc, pathlib
        gc.disable()

        def emit_and_weigh():
            for _ in range(100_000):
                observability.emit("x", {"text": "a" * 800, "nested": [1]})
            return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * 4096

        print(-emit_and_weigh() + emit_and_weigh(), flush=True)
        input()
        observability.flush(60)
    """
    port = free_port()
    agent = start_agent(source, f"http://127.0.0.1:{port}", folder=tmp_path)
    assert int(agent.stdout.readline()) < 5_000_000
    collector = start_collector(port=port)
    agent.stdin.write("\n")
    finish_agent(agent)
    [delivered] = collector.column("select count(*) from events where type = 'x'")
    [dropped] = collector.column("select sum(events) from losses where place = 'client'")
    assert dropped > 100_000
    assert delivered + dropped == 200_000


def test_delivery_resumes_after_a_restart(start_collector, tmp_path):
    first = start_collector("--record", tmp_path / "s.ndjson")
    hook = devtools(first.url, integrations=False)
    hook.emit("before")
    assert hook.flush(30)
    first.kill()
    hook.emit("while away")
    assert hook.flush(0.1) is False
    second = start_collector("--record", tmp_path / "s.ndjson", port=first.port)
    wait_for(lambda: second.get("/health")["total"] == 2)
    assert second.column("select type from events order by seq") == ["before", "while away"]


def test_proxy_variables_are_ignored(collector, hung_url):
    proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], hung_url) | {"no_proxy": ""}
    run_agent("observability.emit('x')", collector.url, env=proxies)
    assert collector.get("/health")["total"] == 1


def test_a_busy_collector_gets_the_same_batch_and_a_refusal_is_reported():
    statuses, bodies = [503, 400, 200], []

    class Moody(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(statuses.pop(0))
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Moody) as server:
        threading.Thread(target=server.serve_forever).start()
        hook = devtools(f"127.0.0.1:{server.server_port}", integrations=False)
        hook.emit("x")
        delivered = hook.flush(30)
        server.shutdown()
    assert delivered is False
    assert bodies[0] == bodies[1]
    [report] = bodies[2]["events"]
    assert report["event"]["payload"]["reasons"] == {"refused with status 400": 1}


def test_a_killed_process_leaves_interrupted_work_and_a_clean_one_leaves_no_mark(
    collector, tmp_path
):
    run_agent("with observability.span('finished'): ...", collector.url)
    source = "observability.connection()\nwith observability.span('cut off'): input()"
    agent = start_agent(source, collector.url, folder=tmp_path)
    wait_for(lambda: collector.rows("from spans where status = 'running'"))
    agent.kill()
    agent.communicate()
    wait_for(lambda: collector.rows("from spans where status = 'interrupted'"))
    assert collector.column("select status from connections") == ["lost"]
    assert collector.column("select type from events where instance = '(system)'") == [
        "devtools:client:lost"
    ]
