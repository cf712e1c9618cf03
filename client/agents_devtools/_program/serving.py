"""In a replay, ask what each tool gets. Only a replay imports this module.

It fails closed: a tool runs only if the collector says so, unless the run is live under `--break`.
"""

from collections.abc import Callable
from contextvars import ContextVar

from msgspec import json

from agents_devtools._base.wrappers import COROUTINE, kind_of
from agents_devtools._patching.frameworks import chosen, is_hooked
from agents_devtools._program import watching
from agents_devtools._program.ask import Ask
from agents_devtools._program.context import latest_ask
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.span import Span
from agents_devtools._tracing.tool_run import HANDS_OFF, NotReplayed, Request, Served
from agents_devtools._values.rebuild import NotRebuilt, rebuilt
from agents_devtools_protocol.hold import Hello, Hold
from agents_devtools_protocol.tool_result import COMMAND, FUNCTION, TRACE, Question, Verdict
from agents_devtools_protocol.values import as_object

_GONE = "agents-devtools: The collector of this replay does not answer, so {} was not run."
_WATCHED_BY = {FUNCTION: ["http", "tools"], COMMAND: ["http", "tools"], TRACE: ["http"]}
_USE_THREADS = ("langchain", "llama-index", "openai-agents", "pydantic-ai")  # for plain functions
_NOT_CANCELLED = "was cancelled when it was recorded, and this time nothing cancelled it"

# Under `--break`, the relay's number for the latest model call of this thread or task.
last_number: ContextVar[int | None] = ContextVar("agents_devtools_number", default=None)


class Server:
    def __init__(self, post: Callable[[dict[str, str], bytes], bytes]) -> None:
        """`post` takes a question to the relay."""
        self._post = post
        self.fails_open = False

    def start(self, fails_open: bool) -> None:
        self.fails_open = fails_open
        tool_run.serve, watching.stop_before = self._serve, self.stop_before

    def stop(self) -> None:
        tool_run.serve = watching.stop_before = None
        watching.forget_replayed()

    def check_hooks(self, tools: dict[str, str]) -> None:
        """Raises NotReplayed if this process would not see one of the tools that a reply names."""
        for name, via in tools.items():
            needs = _WATCHED_BY.get(via, [via])
            if not all((one := chosen(name)) and one.emitter.transport for name in needs):
                raise self.stop_before(name, "is not watched in this process")

    def stop_before(self, name: str, why: str) -> NotReplayed:
        """`why` completes the sentence "The tool NAME…"."""
        return NotReplayed(self.ask(Question(name, trouble=why)).text)

    def ask(self, question: Question) -> Verdict:
        try:
            return json.decode(self._post({"tool": "1"}, json.encode(question)), type=Verdict)
        except Exception:
            return self.gone(question)

    def gone(self, question: Question) -> Verdict:
        if question.error:
            return Verdict(goes_on=True)
        return Verdict(may_run=self.fails_open, text=_GONE.format(question.name))

    async def hold_ahead(self) -> None:
        """Under `--break`, wait now for the latest reply's plain functions. An async loop of the
        user's own may call them on its thread, where a pause would stop all its other work."""
        ask = latest_ask.get()
        if ask is None or not ask.is_open or ask.held_ahead == len(ask.asked):
            return
        requests, ask.held_ahead = ask.requests()[ask.held_ahead :], len(ask.asked)
        if getattr(ask.call, "has_request", False) and any(map(is_hooked, _USE_THREADS)):
            return
        for call_id, name, given in requests:
            functions = [one() for one in ask.functions.get(name, ())]
            is_plain = functions and COROUTINE not in map(kind_of, functions)
            if is_plain and not HANDS_OFF(str(functions[0].__module__)):
                question = _question(Request(name, FUNCTION, None, call_id or None), ask)
                question.input, question.is_ahead = given, True
                await self._held_ahead(question, ask)

    async def _held_ahead(self, question: Question, ask: Ask) -> None:
        from agents_devtools._program.held_tool import after_hold
        from agents_devtools._program.line import Line

        def line(hold: Hold) -> Line:
            ids = {"follows": ask.call_id, "runId": ask.call.run_id}
            hello = Hello(hold.key, ask.call_id, ask.call.run_id, ask.call._location)
            return Line(hold, hello, True, ask.call._emitter, ids)

        await after_hold(self.ask(question), line, Verdict)

    def _serve(self, span: Span, request: Request) -> Served | None:
        try:
            return self._served(span, request)
        except Exception as error:
            if self.fails_open:
                return None
            return Served(error=self.stop_before(request.name, f"could not be served ({error!r})"))

    def _served(self, span: Span, request: Request) -> Served | None:
        ask = request.ask or _asker_of(request)
        verdict = self.ask(question := _question(request, ask))

        def take() -> None:  # its function will not be entered
            if ask is not None and request.ask is None:
                watching.take(ask, request.name)

        if not (verdict.hold or verdict.stops_on_error or verdict.marks):
            return self.outcome(question, verdict, take)
        from agents_devtools._program.held_tool import HeldTool

        held = HeldTool(self, span, question, verdict)
        if request.via == COMMAND:
            return held.settled()
        if request.via == TRACE:  # the function inside is watched too
            held.on_served = take
        else:
            take()
        return Served(held=held)

    def outcome(
        self, question: Question, verdict: Verdict, on_served: Callable[[], None]
    ) -> Served | None:
        """None if the tool is to run."""
        name, result = question.name, verdict.result
        if verdict.may_run:
            return None
        if result is None and verdict.error is None:
            return Served(error=NotReplayed(verdict.text))
        on_served()
        if result is None or verdict.is_given:
            from agents_devtools._program.held_tool import given_to

            return given_to(question.via, verdict)
        if result.cancelled_after is not None:
            late = NotReplayed(f"agents-devtools: The tool {name} {_NOT_CANCELLED}.")
            return Served(error=late, waits=result.cancelled_after + 1)
        try:
            if result.value:
                return Served(json.decode(result.value))
            outcome = rebuilt(json.decode(result.raised or result.typed))
        except NotRebuilt as why:
            return Served(error=self.stop_before(name, f"cannot be served, since its result {why}"))
        if result.raised and not isinstance(outcome, BaseException):
            raise TypeError("It raised no exception")
        return Served(error=outcome) if result.raised else Served(outcome)


def _question(request: Request, ask: Ask | None) -> Question:
    question = Question(*request[:4], follows=last_number.get())
    if ask is not None:
        question.call, question.is_new = ask.marks.get("replay_of"), not ask.marks.get("replayed")
        question.follows = ask.marks.get("number")
    return question


def _asker_of(request: Request) -> Ask | None:
    """A framework may run a tool where its model call is not the latest of the context. An id
    alone does not tell the call, since some providers give every first tool the same one."""
    name, _, sent, call_id, _ = request
    given = as_object(json.decode(sent)) if sent else {}
    asks = [
        ask
        for ask in list(watching.open_asks)
        if ask.left.get(name, 0) > 0 and (not call_id or (call_id, name) in ask.asked)
    ]
    if (here := latest_ask.get()) in asks:
        return here
    asks = [ask for ask in asks if call_id and (call_id, name, given) in ask.requests()]
    return asks[0] if len(asks) == 1 else None
