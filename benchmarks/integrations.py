"""What each integration adds to a scripted run. `SCENARIOS="openai mcp"` chooses among them.

A run is a model call that asks for a tool, the tool, and a model call that answers. The model
answers at once from another process, so the run is nothing but the libraries' own work. Three
processes take turns: one without the client, one with it turned off, and one that reports. Each
reads its own CPU time, which includes the thread that sends the events. The events are acknowledged
and thrown away, because a collector at work on the next core slows a run as any busy program would.
"""

import asyncio
import gc
import json
import logging
import os
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from subprocess import PIPE, Popen
from time import process_time
from typing import Any

from benchmarks.harness import Setup, report

Run = Callable[[], object]

MODES = ("without", "off", "on")
PROMPT = "What is the weather in Paris?"
ANSWER = "It is raining in Paris, so take an umbrella. " * 4


class ScriptedModel(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.startswith("/ingest"):
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            return
        has_result = b"drizzle" in request
        call = {"id": "c1", "type": "function"} | {
            "function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}
        }
        message = {"content": ANSWER} if has_result else {"tool_calls": [call]}
        reason = "stop" if has_result else "tool_calls"
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
        reply: dict[str, Any] = {"id": "r1", "model": "scripted"}
        if "messages" in self.path:
            use = {
                "type": "tool_use",
                "id": "c1",
                "name": "get_weather",
                "input": {"city": "Paris"},
            }
            reply["content"] = [{"type": "text", "text": ANSWER} if has_result else use]
            reply |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            reply["usage"] = {"input_tokens": 90, "output_tokens": 40}
        else:
            reply |= {"object": "chat.completion", "created": 1, "choices": [choice]}
            reply["usage"] = {"prompt_tokens": 90, "completion_tokens": 40, "total_tokens": 130}
        content = json.dumps(reply)
        if json.loads(request).get("stream"):
            words = [{"index": 0, "delta": {"content": word}} for word in ANSWER.split()]
            chunks = [reply | {"choices": [one], "usage": None} for one in words]
            content = "".join(f"data: {json.dumps(one)}\n\n" for one in chunks) + "data: [DONE]\n\n"
        head = (
            f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
        )
        self.wfile.write(f"{head}\r\n\r\n{content}".encode())


def get_weather(city: str) -> str:
    """Look up the weather."""
    return f"drizzle in {city}"


def openai_run(hook: Any, tool: Callable[[str], str] = get_weather, stream: bool = False) -> Run:
    create = import_module("openai").OpenAI().chat.completions.create

    def run() -> None:
        messages: list[Any] = [{"role": "user", "content": PROMPT}]
        messages.append(create(model="m", messages=messages).choices[0].message.to_dict())
        messages.append({"role": "tool", "tool_call_id": "c1", "content": tool("Paris")})
        reply = create(model="m", messages=messages, stream=stream)
        if stream:
            list(reply)

    return run


def anthropic_run(hook: Any) -> Run:
    create = import_module("anthropic").Anthropic().messages.create

    def run() -> None:
        messages: list[Any] = [{"role": "user", "content": PROMPT}]
        asked = create(model="m", max_tokens=99, messages=messages)
        result = {"type": "tool_result", "tool_use_id": "c1", "content": get_weather("Paris")}
        messages += [{"role": "assistant", "content": asked.content}]
        create(
            model="m", max_tokens=99, messages=[*messages, {"role": "user", "content": [result]}]
        )

    return run


def agents_run(hook: Any) -> Run:
    agents = import_module("agents")
    model = agents.OpenAIChatCompletionsModel("m", import_module("openai").AsyncOpenAI())
    agent = agents.Agent(name="forecaster", model=model, tools=[agents.function_tool(get_weather)])
    return lambda: agents.Runner.run_sync(agent, PROMPT)


def langchain_run(hook: Any) -> Run:
    model = import_module("langchain_openai").ChatOpenAI(model="m")
    agent = import_module("langchain.agents").create_agent(model, [get_weather])
    return lambda: agent.invoke({"messages": [("user", PROMPT)]})


def pydantic_run(hook: Any) -> Run:
    model = import_module("pydantic_ai.models.openai").OpenAIChatModel("m")
    agent = import_module("pydantic_ai").Agent(model, name="forecaster", tools=[get_weather])
    return lambda: agent.run_sync(PROMPT)


def opentelemetry_run(hook: Any) -> Run:
    tracer = import_module("opentelemetry.sdk.trace").TracerProvider().get_tracer("benchmark")

    def traced(operation: str) -> Any:
        return tracer.start_as_current_span("x", attributes={"gen_ai.operation.name": operation})

    run: Run = traced("invoke_agent")(openai_run(hook, traced("execute_tool")(get_weather)))
    return run


def lines() -> Any:
    return import_module("agents_devtools.integrations")


def tenacity_run(hook: Any) -> Run:
    def fail_once(failures: list[Exception]) -> str:
        if failures:
            raise failures.pop()
        return "drizzle"

    retried = import_module("tenacity").retry(fail_once)
    retried = lines().watch_retries(hook)(retried) if hook else retried
    return openai_run(hook, lambda city: retried([TimeoutError(city)]))


def apscheduler_run(hook: Any) -> Run:
    scheduler = import_module("apscheduler.schedulers.background").BackgroundScheduler()
    if hook:
        lines().watch_scheduler(hook, scheduler)
    done, job = threading.Semaphore(0), openai_run(hook)
    scheduler.add_listener(
        lambda _: done.release(), import_module("apscheduler.events").EVENT_JOB_EXECUTED
    )
    scheduler.start()
    return lambda: (scheduler.add_job(job, misfire_grace_time=None), done.acquire())


def asgi_run(hook: Any) -> Run:
    job, loop = openai_run(hook), asyncio.new_event_loop()

    async def app(scope: Any, receive: Any, send: Any) -> None:
        socket = import_module("starlette.websockets").WebSocket(scope, receive, send)
        await socket.accept()
        job()
        await socket.send_text(ANSWER)
        await socket.close()

    async def wire(*_: Any) -> Any:
        return {"type": "websocket.connect"}

    served = lines().ConnectionMiddleware(app, hook) if hook else app
    return lambda: loop.run_until_complete(served({"type": "websocket", "path": "/"}, wire, wire))


def mcp_run(hook: Any) -> Run:
    server = import_module("mcp.server.mcpserver").MCPServer("weather", log_level="ERROR")
    server.add_tool(get_weather)
    session, loop = import_module("mcp").Client(server), asyncio.new_event_loop()
    session = lines().watch_mcp(hook, session) if hook else session
    opened: asyncio.Future[Any] = loop.create_future()

    async def hold() -> None:
        async with session as client:
            opened.set_result(client)
            await asyncio.Event().wait()

    holder = loop.create_task(hold())
    client = loop.run_until_complete(opened)

    def call(city: str, _keep: object = holder) -> str:
        return str(loop.run_until_complete(client.call_tool("get_weather", {"city": city})).content)

    return openai_run(hook, call)


def logging_run(hook: Any) -> Run:
    logger = logging.Logger("benchmark")
    logger.addHandler(lines().LogHandler(hook) if hook else logging.NullHandler())

    def tool(city: str) -> str:
        logger.info("Looking up %s", city)
        return get_weather(city)

    return openai_run(hook, tool)


# Each with the frameworks that are hooked for it.
SCENARIOS: dict[str, tuple[Callable[[Any], Run], bool | list[str]]] = {
    "openai-agents": (agents_run, True),
    "langchain": (langchain_run, True),
    "pydantic-ai": (pydantic_run, True),
    "openai": (openai_run, True),
    "openai-streamed": (lambda hook: openai_run(hook, stream=True), True),
    "anthropic": (anthropic_run, True),
    "opentelemetry": (opentelemetry_run, ["opentelemetry"]),
    "apscheduler": (apscheduler_run, False),
    "tenacity": (tenacity_run, False),
    "asgi": (asgi_run, False),
    "mcp": (mcp_run, False),
    "logging": (logging_run, False),
}


def work(name: str, mode: str) -> None:
    """For each count on standard input, do that many runs and print their CPU seconds each."""
    prepare, integrations = SCENARIOS[name]
    hook = None
    if mode != "without":
        devtools = import_module("agents_devtools").devtools
        hook = devtools(enabled=mode == "on", integrations=integrations)
    run = prepare(hook)
    run()
    gc.collect()
    gc.freeze()  # or a collection of all that was imported lands in one turn at random
    before = process_time()
    for line in sys.stdin:
        for _ in range(int(line)):
            run()
        # What is sent between two turns counts towards the later one.
        spent, before = process_time() - before, process_time()
        print(spent / int(line), flush=True)
    if hook and not hook.flush(30):
        raise SystemExit("The events were not delivered")


def measure(name: str, environment: dict[str, str], turns: int, runs: int) -> None:
    command = [sys.executable, "-m", "benchmarks.integrations", name]
    seconds: dict[str, list[float]] = {mode: [] for mode in MODES}
    workers: dict[str, Any] = {
        mode: Popen([*command, mode], stdin=PIPE, stdout=PIPE, env=environment, text=True)
        for mode in MODES
    }
    for turn in range(turns + 1):
        for mode in MODES[turn % 3 :] + MODES[: turn % 3]:
            print(runs, file=workers[mode].stdin, flush=True)
            seconds[mode].append(float(workers[mode].stdout.readline()))
    for worker in workers.values():
        worker.communicate()
        if worker.returncode:
            raise SystemExit(f"{name} failed")
    without, off, on = (seconds[mode][1:] for mode in MODES)  # the first turn warms up

    def added(turns: list[float]) -> list[float]:
        return [(one / bare - 1) * 100 for one, bare in zip(turns, without, strict=True)]

    report(f"{name}: a run without the client", [one * 1000 for one in without], "ms")
    report("  added", added(on), "%")
    report("  added when off", added(off), "%")


def run(setup: Setup) -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{model.server_port}"
    environment = os.environ | {"AGENTS_DEVTOOLS_URL": url, "PYTHONHASHSEED": "0"}
    environment |= dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"], url)
    environment |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "unused")
    environment |= {"LANGSMITH_TRACING": "false", "NO_PROXY": "127.0.0.1"}
    quiet = ["OPENAI_AGENTS_DISABLE_TRACING", "PYDANTIC_AI_NO_BANNER", "DO_NOT_TRACK"]
    environment |= dict.fromkeys(quiet, "1")
    chosen = os.environ.get("SCENARIOS", "").split()
    for name in chosen or (["openai"] if setup.tiny else SCENARIOS):
        measure(name, environment, setup.size(60, 1), setup.size(5, 2))
    model.shutdown()


if __name__ == "__main__":
    work(*sys.argv[1:])
