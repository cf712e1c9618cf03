"""A run is `ok` only if the work that made its last call did not then fail."""

import pytest

from tests.support import COMMAND

JOB = """
    def job(answer): return json.loads(loop([answer], {}))
    async def async_job(answer): return job(answer)
    answers = ["1", "no JSON", "2"]
"""
BAD = "JSONDecodeError: Expecting value: line 1 column 1 (char 0)"
BY_CLICK = """import click
    @click.command()
    def main(): raise click.ClickException("no order")
    main()"""
ONE_OF_THREE = [["no JSON", "error", BAD], ["1", "ok", None], ["2", "ok", None]]


def outcomes(program):
    rows = program.rows("input::json ->> 0, status, error")
    return sorted(rows, key=lambda row: (row[1], row[0]))


@pytest.mark.parametrize(
    "batch",
    [
        "with ThreadPoolExecutor(1) as pool: [pool.submit(job, one) for one in answers]",
        "[threading.Thread(target=job, args=[one]).start() for one in answers]",
        "asyncio.run(gathered(*map(async_job, answers)))",
        "asyncio.run(gathered(*map(by_thread, answers)))",
        "asyncio.run(gathered(*map(with_timeout, answers)))",
        "with ProcessPoolExecutor(1, forking) as pool: [pool.submit(job, one) for one in answers]",
        "[forking.Process(target=job, args=[one]).start() for one in answers]",
    ],
    ids=["pool", "threads", "tasks", "to_thread", "wait_for", "process pool", "processes"],
)
def test_in_a_batch_only_the_job_that_failed_has_a_failed_run(program, batch):
    program.run(f"""{JOB}
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    forking = multiprocessing.get_context("fork")
    async def gathered(*jobs): await asyncio.gather(*jobs, return_exceptions=True)
    async def by_thread(answer): json.loads(await asyncio.to_thread(loop, [answer], {{}}))
    async def asking(answer): return loop([answer], {{}})
    async def with_timeout(answer): json.loads(await asyncio.wait_for(asking(answer), 60))
    {batch}
    """)
    assert outcomes(program) == ONE_OF_THREE


def test_an_uncaught_exception_fails_the_last_run_and_names_its_line(program):
    program.run(f"{JOB}    [job(one) for one in ('1', '2', 'no JSON')]", 1)
    assert outcomes(program) == ONE_OF_THREE
    [[lines]] = program.rows("source_lines", "spans", "status = 'error'")
    assert lines[-1][1] == "def job(answer): return json.loads(loop([answer], {}))"


@pytest.mark.parametrize(
    "source",
    [
        "for one in ({'q': '1'}, {}):\n      question = one['q']\n      job(question)",
        "[job(one['q']) for one in ({'q': '1'}, {})]",
        "for one in ({'q': 1}, {}):\n      one['q']\n      ask(planning([['final_answer', {}]]))",
        "with observability.span('own'): job('1')\n    {}['q']",
        "async def main(): await asyncio.gather(*map(async_job, '12')), {}['q']\n"
        "    asyncio.run(main())",
    ],
    ids=["next round", "same line", "final_answer", "own span", "after a batch"],
)
def test_a_run_that_had_finished_is_not_blamed(program, source):
    program.run(f"{JOB}    {source}", 1)
    assert {status for [status] in program.rows("status")} == {"ok"}


@pytest.mark.parametrize(
    ("ending", "status", "error"),
    [
        ("sys.exit(3)", 3, "The program exited with status 3"),
        ("sys.exit('no order')", 1, "The program exited with status 1: no order"),
        ("os._exit(4)", 4, "The program exited with status 4"),
        ("try: {}['id']\n    except KeyError: sys.exit(1)", 1, "KeyError: 'id'"),
        (BY_CLICK, 1, "ClickException: no order"),
        ("try: sys.exit(1)\n    except SystemExit: pass", 0, None),
        ("sys.exit(0)", 0, None),
    ],
)
def test_a_failing_exit_status_fails_the_run_before_it(program, ending, status, error):
    program.run(f"{JOB}    job('1'), job('2')\n    {ending}", status)
    assert program.rows("error") == [[None], [error]]


def test_an_exit_in_a_task(program):
    program.run(f"{JOB}    async def main(): sys.exit(job('3'))\n    asyncio.run(main())", 3)
    assert program.rows("error") == [["The program exited with status 3"]]


@pytest.mark.parametrize(("status", "error"), [(2, "The program exited with status 2"), (0, None)])
def test_run_tells_the_status_that_the_process_cannot_know(program, status, error):
    program.run(f"{JOB}    raise SystemExit(job('{status}'))", status, [*COMMAND, "run", "--"])
    assert program.rows("error") == [[error]]


def test_the_status_of_a_batch_is_about_the_job_that_failed(program):
    program.run(
        f"""{JOB}
    with ThreadPoolExecutor(1) as pool: [pool.submit(job, one) for one in answers[:2]]
    job(answers[2])
    sys.exit(1)
    """,
        1,
    )
    assert outcomes(program) == ONE_OF_THREE


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("def pay(): raise KeyError(13)", {}, "KeyError: 13"),
        ("def pay(): pass", {"id": 1}, "The arguments do not fit pay(): it takes no 'id'"),
        ("class Finished(Exception): pass\n    def pay(): raise Finished", {}, None),
    ],
)
def test_a_tool_whose_exception_leaves_the_loop_and_is_caught(program, tool, arguments, error):
    program.run(f"""
    {tool}
    try: loop([[["pay", {arguments}]]], {{"pay": pay}})
    except Exception: pass
    loop([], {{}})
    """)
    assert program.rows("error, cause") == [[error, error], [None, None]]


@pytest.mark.parametrize(("last", "status"), [("look", "unanswered"), ("final_answer", "ok")])
def test_a_loop_that_just_stops(program, last, status):
    program.run(f"""
    tools = {{"look": lambda: 1, "final_answer": lambda: 2}}
    history = planning([["look", {{}}]], [["{last}", {{}}]])
    for _ in range(2):
        answer(history, said := ask(history), in_turn(tools, requests_in(said)))
    """)
    assert program.rows("status") == [[status]]


def test_a_task_that_is_cancelled_in_a_tool_and_a_timeout(program):
    program.run("""
    async def wait(): await asyncio.sleep(60)
    async def job():
        ask(planning([["wait", {}]]))
        await wait()
    async def main():
        task = asyncio.create_task(job())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait_for(job(), 0.01)
    asyncio.run(main())
    """, 1)  # fmt: skip
    assert program.rows("status, error") == [["cancelled", None], ["error", "TimeoutError"]]


SERVERS = {
    "starlette": """
    import httpx
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route
    def handle(request): return Response("", view(request.path_params["answer"]))
    app = Starlette(routes=[Route("/{answer}", handle)])
    async def request(path):
        transport = httpx.ASGITransport(app, raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport) as client:
            await client.get("http://a" + path)
    get = lambda path: asyncio.run(request(path))
    """,
    "flask": """
    import flask
    (app := flask.Flask("shop")).route("/<answer>")(lambda answer: ("", view(answer)))
    get = app.test_client().get
    """,
    "django": """
    import django.conf, django.core.wsgi, django.http, django.urls, httpx
    django.conf.settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["a"])
    def handle(_, answer): return django.http.HttpResponse(status=view(answer))
    urlpatterns = [django.urls.path("<answer>", handle)]
    client = httpx.Client(transport=httpx.WSGITransport(django.core.wsgi.get_wsgi_application()))
    get = lambda path: client.get("http://a" + path)
    """,
    "aiohttp": """
    from aiohttp import test_utils, web
    async def handle(request):
        if (status := view(request.match_info["answer"])) == 302: raise web.HTTPFound("/")
        return web.Response(status=status)
    async def request(path):
        (app := web.Application()).router.add_get("/{answer}", handle)
        async with test_utils.TestClient(test_utils.TestServer(app)) as client:
            await client.get(path)
    get = lambda path: asyncio.run(request(path))
    """,
    "http.server": """
    import http.client, http.server, urllib.parse
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self): self.send_error(view(urllib.parse.unquote(self.path[1:])))
    def get(path):
        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            (connection := http.client.HTTPConnection(*server.server_address)).request("GET", path)
            server.handle_request()
            connection.close()
    """,
}


@pytest.mark.parametrize("framework", SERVERS)
def test_a_request_that_a_server_answers_with_5xx(program, framework):
    program.run(f"""{JOB}
    view = job
    {SERVERS[framework].strip()}
    for path in ("/302", "/no%20JSON", "/503"): get(path)
    """)
    assert program.rows("error") == [[None], [BAD], ["The server answered GET /503 with 503"]]


def test_an_http_exception_behind_middleware_keeps_its_cause(program):
    program.run(f"""{JOB}
    from starlette.exceptions import HTTPException
    from starlette.middleware.base import BaseHTTPMiddleware
    def view(answer):
        try: job(answer)
        except ValueError: raise HTTPException(502, "bad answer")
    {SERVERS["starlette"].strip()}
    app.add_middleware(BaseHTTPMiddleware, lambda request, call_next: call_next(request))
    get("/no%20JSON")
    """)
    failure = "error, causes ->> '$[0].error', attributes ->> 'outcome'"
    assert program.rows(failure, "spans", "status = 'error'") == [
        ["HTTPException: 502: bad answer", BAD, "The server answered GET /no JSON with 502"]
    ]


def test_a_failure_after_a_frameworks_run_gets_a_span_above_it(program):
    program.run(
        f"""{JOB}
    from agents_devtools._patching.frameworks import chosen
    from agents_devtools._tracing.manual_span import ManualSpan
    with ManualSpan.begin(chosen("http"), "graph", "agent", "Go").enter():
        said = loop(["no JSON"], {{}})
    json.loads(said)
    """,
        1,
    )
    assert program.rows("name, error, missing_spans") == [["graph", BAD, 0]]
    spans = program.rows("status, inferred, attributes -> 'after_run'", "spans", "kind = 'agent'")
    assert sorted(spans) == [["error", True, True], ["ok", False, None]]
