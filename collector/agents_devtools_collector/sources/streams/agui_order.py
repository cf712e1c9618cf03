"""Check the order of a run's events as AG-UI's client does, and expand the CHUNK shorthand."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agents_devtools_protocol.values import Object, as_text

Violation = Callable[[str], None]

# Maps each family that opens and closes to its name in messages and its identifying fields.
_FAMILIES = {
    "TEXT_MESSAGE": ("message", ("messageId",)),
    "TOOL_CALL": ("tool call", ("toolCallId",)),
    "STEP": ("step", ("subagentRunId", "stepName")),
    "SUBAGENT": ("sub-agent", ("subagentRunId",)),
    "THINKING": ("thinking step", ()),
    "THINKING_TEXT_MESSAGE": ("thinking message", ()),
}
_CHUNKED = {
    "TEXT_MESSAGE_CHUNK": ("messageId", "CONTENT"),
    "REASONING_MESSAGE_CHUNK": ("messageId", "CONTENT"),
    "TOOL_CALL_CHUNK": ("toolCallId", "ARGS"),
}
_BESIDE_CHUNKS = (
    "RAW", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA", "REASONING_ENCRYPTED_VALUE", "SUBAGENT_STARTED",
)  # fmt: skip
_OF_THE_WHOLE_RUN = ("RUN_FINISHED", "MESSAGES_SNAPSHOT")


class OrderChecker:
    """Checks events whose chunks have been expanded."""

    def __init__(self, violation: Violation) -> None:
        self._violation = violation
        self._open: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)

    def check(self, kind: str, event: Object) -> None:
        family, _, step = kind.rpartition("_")
        if kind == "RUN_FINISHED":
            for family, (noun, fields) in _FAMILIES.items():
                if fields and self._open[family]:
                    self._violation(f"RUN_FINISHED came while a {noun} was open")
        elif family in _FAMILIES:
            noun, fields = _FAMILIES[family]
            key, opened = tuple(as_text(event.get(field)) for field in fields), self._open[family]
            if family == "STEP":
                noun = f"step {key[1]!r}"
            if step in ("START", "STARTED"):
                if key in opened:
                    self._violation(f"{kind} for a {noun} that was already open")
                if family == "THINKING_TEXT_MESSAGE" and not self._open["THINKING"]:
                    self._violation(f"{kind} came outside a thinking step")
                opened.add(key)
            elif step in ("CONTENT", "ARGS", "END", "FINISHED", "ERROR") and key not in opened:
                self._violation(f"{kind} for a {noun} that was not open")
            elif step in ("END", "FINISHED", "ERROR"):
                opened.remove(key)


class _Begun(NamedTuple):
    kind: str
    id: str


class ChunkExpander:
    """Expands chunks into start, content and end events. Each agent has at most one open."""

    def __init__(self, violation: Violation) -> None:
        self._violation = violation
        self._open: dict[str, _Begun] = {}
        self._agents: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by kind, then by id
        self._last_ids: dict[tuple[str, str], str] = {}

    def expand(self, kind: str, event: Object) -> Iterator[tuple[str, Object]]:
        agent = as_text(event.get("subagentRunId"))
        if kind in _CHUNKED:
            yield from self._chunk(kind, event, agent)
            return
        # RUN_ERROR closes nothing, because what it interrupts must not look complete.
        if kind in _OF_THE_WHOLE_RUN:
            for one in list(self._open):
                yield from self._close(one)
        elif kind != "RUN_ERROR" and kind not in _BESIDE_CHUNKS:
            yield from self._close(agent)
        yield kind, event

    def _chunk(self, kind: str, event: Object, agent: str) -> Iterator[tuple[str, Object]]:
        field, middle = _CHUNKED[kind]
        family, agents = kind.removesuffix("CHUNK"), self._agents[kind]
        if key := as_text(event.get(field)):
            agent = agents.get(key, agent)
        elif not agent and len(agents) == 1:  # only the first chunk has to name its sub-agent
            (agent,) = agents.values()
        begun = _Begun(kind, key or self._last_ids.get((agent, kind), kind.lower()))
        event = event | {field: begun.id, "subagentRunId": agent}
        if self._open.get(agent) != begun:
            yield from self._close(agent)
            if not key:
                self._violation(f"The first {kind} has no {field}")
            elif kind == "TOOL_CALL_CHUNK" and event.get("toolCallName") is None:
                self._violation(f"The first {kind} has no toolCallName")
            self._open[agent], agents[begun.id] = begun, agent
            self._last_ids[agent, kind] = begun.id
            yield f"{family}START", event | {"delta": None}
        yield family + middle, event

    def _close(self, agent: str) -> Iterator[tuple[str, Object]]:
        if begun := self._open.pop(agent, None):
            self._agents[begun.kind].pop(begun.id, None)
            yield begun.kind.replace("CHUNK", "END"), {_CHUNKED[begun.kind][0]: begun.id}
