"""How APScheduler's jobs and an ASGI application's connections really end."""

from tests.support import start_agent, wait_for

PROGRAM = """
    import logging, threading
    from datetime import datetime, timedelta
    from agents_devtools.integrations import *

    logging.getLogger().addHandler(logging.NullHandler())
"""


def test_a_hung_job_stays_running_whatever_is_done_to_it(case):
    case.run("""
        from apscheduler.schedulers.background import BackgroundScheduler

        scheduler, release = BackgroundScheduler(), threading.Event()
        watch_scheduler(observability, scheduler)
        jobs = [
            scheduler.add_job(
                release.wait, "interval", seconds=0.05, name=name, misfire_grace_time=None,
                max_instances=1 + (name == "twice"),
            )
            for name in ("resumed", "rescheduled", "paused", "removed", "twice")
        ]
        scheduler.start()
    """)
    wait_for(lambda: case.column("skips >= 3", view="schedules") == [True] * 5)
    case.run("""
        jobs[0].pause().resume()
        jobs[1].reschedule("interval", hours=1)
        jobs[2].pause()
        jobs[3].remove()
    """)
    assert case.rows("status, running, stop_reason", view="schedules") == [
        ["running", 1, None],
        ["running", 1, None],
        ["running", 1, "paused"],
        ["running", 1, "cancelled"],
        ["running", 2, None],
    ]
    assert case.column("rule", view="findings") == ["schedule-stuck"] * 5
    case.run("release.set(); scheduler.shutdown()")
    ended = ["executed", "executed", "cancelled", "cancelled", "executed"]
    wait_for(lambda: case.column("status", view="schedules") == ended)
    assert case.column("rule", view="findings") == []


def test_a_one_off_job_that_adds_itself_again_is_pending_and_a_finished_series_is_done(case):
    case.run("""
        from apscheduler.schedulers.background import BackgroundScheduler

        scheduler = BackgroundScheduler(job_defaults={"misfire_grace_time": None})
        watch_scheduler(observability, scheduler)

        def again():
            later = datetime.now() + timedelta(hours=1)
            scheduler.add_job(again, "date", run_date=later, id="again", replace_existing=True)

        now = datetime.now()
        scheduler.add_job(again, id="again")
        scheduler.add_job(int, "interval", hours=1, next_run_time=now, end_date=now)
        scheduler.start()
    """)
    columns = "status, last_duration_ms is not null"
    wait_for(
        lambda: case.rows(columns, view="schedules") == [["pending", True], ["executed", True]]
    )
    case.run("scheduler.shutdown()")
    assert case.column("status", view="schedules") == ["cancelled", "executed"]


WORKER = """
    import datetime, threading
    from apscheduler.schedulers.background import BackgroundScheduler
    from agents_devtools.integrations import watch_scheduler

    observability = devtools(name="cron-worker")
    scheduler, ran = BackgroundScheduler(), threading.Event()
    watch_scheduler(observability, scheduler)
    soon = {"next_run_time": datetime.datetime.now(), "misfire_grace_time": None}
    scheduler.add_job(ran.set, "cron", year=2999, id="nightly", **soon)
    scheduler.start()
    input()
"""


def test_a_cron_job_is_stopped_only_once_its_last_process_has_gone(shared_collector, tmp_path):
    def state():
        columns = "status, runs, stop_reason"
        return shared_collector.rows(f"select {columns} from schedules", instance=instance)

    instance, workers = "agent/cron-worker", []
    try:
        for runs in (1, 2):
            workers.append(start_agent(WORKER, shared_collector.url, folder=tmp_path))
            wait_for(lambda runs=runs: state() == [["executed", runs, None]])
        workers[1].communicate("\n")
        assert state() == [["executed", 2, None]]
        workers[0].kill()
        wait_for(lambda: state() == [["interrupted", 2, "lost"]])
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


def test_a_handler_that_ends_without_closing_is_no_clean_close(case):
    heard = case.run("""
        import socket, uvicorn, websockets

        dropped = asyncio.Event()

        async def app(scope, receive, send):
            path = scope["path"]
            if path == "/events":
                headers = [(b"content-type", b"text/event-stream")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                return await send({"type": "http.response.body", "body": b"x", "more_body": True})
            await receive()
            if path == "/refuses":
                return await send({"type": "websocket.close", "code": 1008})
            if path == "/crashes":
                raise KeyError("k")
            await send({"type": "websocket.accept"})
            if path == "/cancelled":
                asyncio.current_task().cancel()
                await asyncio.sleep(0)
            if path == "/late":
                await dropped.wait()
                await send({"type": "websocket.close"})

        listener = socket.create_server(("127.0.0.1", 0))
        host, port = listener.getsockname()
        watched = ConnectionMiddleware(app, observability)
        web = uvicorn.Server(uvicorn.Config(watched, log_config=None, lifespan="off"))
        serving, result = asyncio.create_task(web.serve([listener])), []
        for path in ("returns", "cancelled", "refuses", "crashes"):
            try:
                client = await websockets.connect(f"ws://{host}:{port}/{path}", proxy=None)
                await client.wait_closed()
                result.append(client.close_code)
            except websockets.InvalidStatus as refusal:
                result.append(refusal.response.status_code)
        reader, writer = await asyncio.open_connection(host, port)
        writer.write(b"GET /events HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n")
        result.append((await reader.read()).endswith(b"0\\r\\n\\r\\n"))
        writer.close()
        (await websockets.connect(f"ws://{host}:{port}/late", proxy=None)).transport.abort()
        while web.server_state.connections:
            await asyncio.sleep(0.01)
        dropped.set()
        web.should_exit = True
        await serving
        with observability.connection("/manual"):
            pass
    """)
    assert heard == [1006, 1006, 403, 500, False]
    columns = "split_part(connection_id, '#', 1), status, close_code, abnormal, reason"
    assert case.rows(columns, view="connections") == [
        ["/returns", "closed", None, True, "The handler returned without closing it"],
        ["/cancelled", "closed", None, True, "The handler was cancelled without closing it"],
        ["/refuses", "refused", None, False, "HTTP 403"],
        ["/crashes", "refused", None, True, "KeyError: 'k'"],
        ["/events", "closed", None, True, "The handler returned without closing it"],
        ["/late", "closed", None, None, "The client had gone when a send failed"],
        ["/manual", "closed", None, None, None],
    ]
    assert sum(case.column("occurrences", "rule = 'abnormal-close'", "findings")) == 4
