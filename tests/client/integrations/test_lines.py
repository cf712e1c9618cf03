"""The integrations that take one explicit line: APScheduler, tenacity, ASGI, MCP and logging."""

from tests.support import free_port, wait_for

PROGRAM = """
    import logging, threading
    from agents_devtools.integrations import *

    logging.getLogger().addHandler(logging.NullHandler())

    def raised(function, *args):
        try:
            function(*args)
        except Exception as error:
            return type(error).__name__

    def flaky(*outcomes):
        left = list(outcomes)

        def source():
            if isinstance(outcome := left.pop(0), Exception):
                raise outcome
            return outcome

        return source

    from mcp.server.mcpserver import MCPServer

    server = MCPServer("weather")

    @server.tool()
    def get_weather(city: str) -> str:
        if city == "Pariss":
            raise ValueError("No such city")
        seen[:] = running()
        return "rain"

    seen = []
"""


def test_scheduled_jobs(case):
    case.run_docs("APScheduler")
    case.run("""
        from datetime import datetime, timedelta

        scheduler.add_job(print, "interval", hours=1, name="dropped").remove()
        scheduler.add_job(print, "cron", year=2999, name="paused").pause()
        scheduler.add_job(flaky(KeyError("k")), name="broken", misfire_grace_time=None)
        scheduler.add_job(print, "date", run_date=datetime.now() - timedelta(hours=1), name="late")
        for _ in range(50):
            scheduler.add_job(int, name="instant", misfire_grace_time=None)
    """)
    columns = "callback, status, runs, last_error, interval_ms"
    expected = [
        ["sweep", "cancelled", 0, None, 300_000],
        ["dropped", "cancelled", 0, None, 3_600_000],
        ["paused", "cancelled", 0, None, None],
        ["broken", "failed", 1, "KeyError: 'k'", None],
        ["late", "failed", 1, "Missed: it was too late to run", None],
        *[["instant", "executed", 1, None, None]] * 50,
    ]
    wait_for(lambda: len(case.rows("1", "runs > 0 and confirmed", "schedules")) == 52)
    case.run("scheduler.shutdown()")
    assert case.rows(columns, view="schedules") == expected


def test_a_scheduler_that_is_running_already(case):
    case.run("""
        from apscheduler.schedulers.asyncio import AsyncIOScheduler
        from datetime import datetime

        scheduler, ran = AsyncIOScheduler(), asyncio.Event()
        async def tick(): ran.set()
        job = scheduler.add_job(tick, "interval", hours=1, misfire_grace_time=None)
        scheduler.start()
        watch_scheduler(observability, scheduler)
        job.modify(next_run_time=datetime.now())
        await ran.wait()
        scheduler.remove_all_jobs()
        scheduler.shutdown()
    """)
    assert case.rows("callback, status, runs", view="schedules") == [["tick", "cancelled", 1]]


def test_schedulers_that_are_shut_down_in_turn_are_no_pile(case):
    case.run("""
        from apscheduler.schedulers.asyncio import AsyncIOScheduler
        from datetime import datetime

        for _ in range(10):
            scheduler, began = AsyncIOScheduler(), asyncio.Event()
            async def sweep():
                began.set()
                await asyncio.Event().wait()
            watch_scheduler(observability, scheduler)
            scheduler.add_job(sweep, "interval", hours=1, next_run_time=datetime.now())
            scheduler.start()
            await began.wait()
            scheduler.shutdown()
            await asyncio.sleep(0.005)
    """)
    assert case.column("status", view="schedules") == ["interrupted"] * 10
    assert case.rows("rule", view="findings") == []


def test_a_run_that_hangs_is_not_hidden_by_a_later_one(case):
    case.run("""
        job = observability.schedule("sweep")
        hanging = job.run()
        hanging.__enter__()
        with job.run():
            pass
    """)
    assert case.column("status", view="schedules") == ["running"]


def test_a_reported_run_passes_on_an_exception_that_cannot_be_changed(case):
    assert case.run("""
        from dataclasses import dataclass

        @dataclass(frozen=True)
        class Declined(Exception):
            code: int

        def charge():
            with observability.schedule("charge").run():
                raise Declined(402)

        result = raised(charge) == "Declined"
    """)
    assert case.column("status", view="schedules") == ["failed"]


INCIDENT = "status, attempts, max_attempts, reason"


def test_retries(case):
    case.run_docs("tenacity")
    results = case.run("""
        result = [
            fetch(flaky("at once")),
            fetch(flaky(TimeoutError("slow"), "later")),
            raised(fetch, flaky(*[TimeoutError("down")] * 3)),
            fetch.statistics["attempt_number"],
        ]
    """)
    assert results == ["at once", "later", "RetryError", 3]
    assert case.rows(INCIDENT, view="incidents") == [
        ["completed", 2, 3, "TimeoutError: slow"],
        ["exhausted", 3, 3, "TimeoutError: down"],
    ]


def test_concurrent_async_retries_keep_the_applications_callbacks(case):
    outcomes, slept = case.run("""
        import tenacity
        from tenacity import retry_if_exception_type, retry_if_not_result
        slept = []
        async def note(state): slept.append(state.attempt_number)

        @watch_retries(observability)
        @tenacity.retry(
            retry=retry_if_exception_type(TimeoutError) | retry_if_not_result(bool),
            stop=tenacity.stop_after_attempt(2) | tenacity.stop_after_delay(600),
            before_sleep=note,
            retry_error_callback=lambda state: "fallback",
        )
        async def fetch(source):
            await asyncio.sleep(0)
            return source()

        calls = fetch(flaky(TimeoutError(), KeyError("k"))), fetch(flaky("", ""))
        result = list(map(str, await asyncio.gather(*calls, return_exceptions=True))), slept
    """)
    assert (outcomes, slept) == (["'k'", "fallback"], [1, 1])
    assert case.rows(INCIDENT, view="incidents") == [
        ["failed", 2, 2, "KeyError: 'k'"],
        ["exhausted", 2, 2, "The result was rejected"],
    ]


def test_a_misfit_turns_the_line_off_and_says_so(case):
    assert case.run("""
        watch_scheduler(observability, object())
        result = watch_retries(observability)(len) is len
    """)
    assert case.rows("payload ->> 'integration', level", view="events") == [
        ["apscheduler", "warn"],
        ["tenacity", "warn"],
    ]


def test_sockets_and_event_streams(case):
    case.run_docs("ASGI")
    case.run("""
        import contextlib, socket, uvicorn, websockets
        from starlette.websockets import WebSocketDisconnect
        from starlette.responses import PlainTextResponse, StreamingResponse

        async def chat(ws):
            await ws.accept()
            async for text in ws.iter_text():
                if text == "crash":
                    raise RuntimeError("broken")
                await (ws.close(4001, "bye") if text == "close" else ws.send_text(text))
                if text == "close":
                    return

        async def ticks():
            yield "data: 1\\n\\n"
            await asyncio.Event().wait()

        async def push(ws):
            await ws.accept()
            with contextlib.suppress(WebSocketDisconnect):
                while True:
                    await ws.send_text("token")
                    await asyncio.sleep(0.01)

        app.router.add_websocket_route("/push", push)
        app.router.add_websocket_route("/chat", chat)
        events = StreamingResponse(ticks(), media_type="text/event-stream")
        app.add_route("/ticks", lambda _: events)
        app.add_route("/plain", lambda _: PlainTextResponse("data: none"))
        listener = socket.create_server(("127.0.0.1", 0))
        address = listener.getsockname()
        web = uvicorn.Server(uvicorn.Config(app, log_config=None))
        serving = asyncio.create_task(web.serve([listener]))
        url = f"ws://127.0.0.1:{address[1]}/chat?token=made-up"
        client = await websockets.connect(url, proxy=None)
        await client.send("hello")
        assert await client.recv() == "hello"
    """)
    assert case.column("status", view="connections") == ["open"]
    case.run("""
        await client.close(1001, "leaving")
        for last_word in ("close", "crash"):
            async with websockets.connect(url, proxy=None) as client:
                await client.send(last_word)
                await client.wait_closed()
        for path in (b"/plain", b"/ticks"):
            reader, writer = await asyncio.open_connection(*address)
            writer.write(b"GET %b HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" % path)
            await reader.readuntil(b"data:")
            writer.close()
        (await websockets.connect(url.replace("chat", "push"), proxy=None)).transport.abort()
        web.should_exit = True
        await serving
    """)
    columns = "split_part(connection_id, '#', 1), status, close_code, reason"
    assert case.rows("abnormal", "connection_id like '/push%'", "connections") == [[None]]
    assert case.rows(columns, "connection_id not like '/push%'", "connections") == [
        ["/chat", "closed", 1001, "leaving"],
        ["/chat", "closed", 4001, "bye"],
        ["/chat", "closed", None, "RuntimeError: broken"],
        ["/ticks", "closed", None, "The client left"],
    ]
    assert "made-up" not in case.everything_sent()


def test_an_mcp_client(case):
    case.run_docs("Naming an MCP server")
    answer, seen = case.run("result = (await forecast(server)).content[0].text, seen")
    assert (answer, seen) == ("rain", [["tool", "get_weather", {"city": "Paris"}, None]])
    assert case.rows("status, output, attributes") == [
        ["ok", {"result": "rain"}, {"server": "weather"}]
    ]
    assert case.column("status", view="connections") == ["closed"]


def test_an_mcp_session_whose_tool_fails_inside_a_frameworks_tool_call(case):
    assert case.run("""
        from mcp import ClientSession
        from mcp.client._memory import InMemoryTransport

        async with InMemoryTransport(server) as streams:
            async with watch_mcp(observability, ClientSession(*streams)) as session:
                await session.initialize()
                with observability.span("get_weather", kind="tool"):
                    result = (await session.call_tool("get_weather", {"city": "Pariss"})).is_error
    """)
    assert case.rows("kind, status") == [["tool", "ok"], ["step", "error"]]
    assert case.column("payload ->> 'state'", "type like 'mcp:%'", "events") == ["ready"]


def test_an_mcp_server_that_is_down(case):
    url = f"http://127.0.0.1:{free_port()}/mcp"
    assert case.run(f"""
        from mcp import Client
        try:
            async with watch_mcp(observability, Client("{url}?key=made-up")): ...
        except Exception:
            result = True
    """)
    [[level, payload]] = case.rows("level, payload", view="events")
    assert (level, payload["state"], payload["url"]) == ("error", "failed", url)
    assert "made-up" not in case.everything_sent()


def test_log_records(case):
    case.run_docs("logging")
    case.run("""
        log = logging.getLogger("shop")
        log.propagate = False
        with observability.span("work"):
            log.warning("%d left", 3)
        try:
            {}["k"]
        except KeyError:
            log.exception("%d is no number", "this")
    """)
    [span_id] = case.column("span_id")
    columns = "level, payload ->> 'message', payload ->> 'spanId', payload ->> 'error'"
    assert case.rows(columns, "type = 'log'", "events") == [
        ["warn", "3 left", span_id, None],
        ["error", "%d is no number", None, "KeyError: 'k'"],
    ]
