"""In a replay, ask what each tool gets. Only a replay imports this module.

It fails closed: a tool runs only if the collector says so.
"""

from collections.abc import Callable

from msgspec import json

from agents_devtools._patching.frameworks import chosen
from agents_devtools._program import watching
from agents_devtools._program.ask import Ask
from agents_devtools._program.context import latest_ask
from agents_devtools._tracing import tool_run
from agents_devtools._tracing.tool_run import NotReplayed, Request, Served
from agents_devtools._values.rebuild import NotRebuilt, rebuilt
from agents_devtools_protocol.tool_result import COMMAND, FUNCTION, TRACE, Question, Verdict
from agents_devtools_protocol.values import as_object

_GONE = "agents-devtools: The collector of this replay does not answer, so {} was not run."
_WATCHED_BY = {FUNCTION: ["http", "tools"], COMMAND: ["http", "tools"], TRACE: ["http"]}
_NOT_CANCELLED = "was cancelled when it was recorded, and this time nothing cancelled it"


class Server:
    def __init__(self, post: Callable[[dict[str, str], bytes], bytes]) -> None:
        """`post` takes a question to the relay."""
        self._post = post

    def start(self) -> None:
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
        """`why` goes on from "The tool NAME…"."""
        return NotReplayed(self._ask(Question(name, trouble=why)).text)

    def _serve(self, request: Request) -> Served | None:
        try:
            return self._served(request)
        except Exception as error:
            return Served(error=self.stop_before(request.name, f"could not be served ({error!r})"))

    def _served(self, request: Request) -> Served | None:
        name, via, given, call_id, known = request
        ask = known or _asker_of(request)
        question = Question(name, via, given, call_id)
        if ask is not None:
            question.call = ask.marks.get("replay_of")
            question.is_new = not ask.marks.get("replayed")
        answer = self._ask(question)
        if answer.may_run:
            return None
        if (result := answer.result) is None:
            return Served(error=NotReplayed(answer.text))
        if ask is not None and known is None:  # its function will not be entered
            watching.take(ask, name)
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

    def _ask(self, question: Question) -> Verdict:
        try:
            return json.decode(self._post({"tool": "1"}, json.encode(question)), type=Verdict)
        except Exception:
            return Verdict(text=_GONE.format(question.name))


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
