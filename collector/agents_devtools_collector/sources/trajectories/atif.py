"""ATIF, Harbor's Agent Trajectory Interchange Format, in its versions 1.x.

A step of the agent's is a model call with its tools and their results. It has one time, which
exporters take at different moments, so only a run has a duration.
"""

import os
import re
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert

from agents_devtools_collector.conversation.messages import tool_calls_in
from agents_devtools_collector.sources.trajectories.builder import Builder, number
from agents_devtools_collector.sources.transcripts.steps import (
    SUCCEEDED,
    Instructions,
    Lack,
    Thread,
    id_of,
)
from agents_devtools_collector.store.entries import BadEntry, Fields, has_shape, to_milliseconds
from agents_devtools_protocol import NO_TIME
from agents_devtools_protocol.conversation import read_messages, text_in
from agents_devtools_protocol.providers.common import count
from agents_devtools_protocol.values import Object, as_object, as_text, known

_FINISHES = re.compile(
    r"(?i)finish|submit|done|final_answer|(?:mark_)?task_(?:complete|done)|attempt_completion"
).fullmatch
# The format leaves these to `extra`, and exporters name them in their own ways.
_CACHE_WRITES = ("cache_creation_input_tokens", "cache_write_tokens", "cache_write_input_tokens")
_REASONING = ("reasoning_tokens", "reasoning_output_tokens")
_ERROR_FLAGS = ("is_error", "tool_result_is_error")
_FIGURES = {
    "prompt_tokens": "inputTokens", "completion_tokens": "outputTokens",
    "cached_tokens": "cachedTokens", "cost_usd": "costUsd",
}  # fmt: skip


class _Reference(Struct):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class _Result(Struct):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[_Reference] | None = None
    extra: Object | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _ToolCall(Struct):
    tool_call_id: str
    function_name: str
    arguments: Any = None


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: Any = None
    timestamp: Any = None
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    observation: _Observation | None = None
    metrics: Object | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: Object | None = None

    @property
    def results(self) -> list[_Result]:
        return self.observation.results if self.observation else []

    @property
    def at(self) -> float | None:
        return None if self.is_copied_context else to_milliseconds(self.timestamp)


class _Agent(Struct):
    name: str
    model_name: str | None = None
    tool_definitions: list[Object] | None = None


class _Trajectory(Struct):
    agent: _Agent
    steps: list[_Step]
    session_id: str | None = None
    trajectory_id: str | None = None
    final_metrics: Object | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: list["_Trajectory"] | None = None
    extra: Object | None = None

    @property
    def began(self) -> float | None:
        return next((at for one in self.steps if (at := one.at)), None)


def recognises(fields: Fields) -> bool:
    is_named = bytes(fields.get("schema_version", b"")).startswith(b'"ATIF-v1')
    return is_named and has_shape(fields, agent=dict, steps=list)


def read(document: Object, name: str, path: str, was_read: Callable[[str], bool]) -> list[Thread]:
    """A file's thread has its `path` for an id, since that is how a parent refers to it."""
    try:
        trajectory = convert(document, _Trajectory, strict=False)
    except ValidationError as error:
        raise BadEntry(f"it breaks the ATIF schema: {error}") from None
    if not trajectory.steps:
        raise BadEntry("it has no steps")
    out = Builder(id_of(document), trajectory.agent.name, name, [])
    out.thread.conversation_id = trajectory.session_id or out.thread.id
    threads = _Reading(trajectory, out, path, was_read).threads()
    out.thread.id = os.path.abspath(path)  # noqa: PTH100 - it must not look at the disk
    return threads


class _Reading:
    def __init__(
        self, trajectory: _Trajectory, out: Builder, path: str, was_read: Callable[[str], bool]
    ) -> None:
        self._trajectory, self._out, self._path, self._was_read = trajectory, out, path, was_read
        self._steps, self._embedded = _apart_from_sub_agents(trajectory)
        self._sub_agents: list[Thread] = []
        self._run: list[_Step] = []  # the prompt and the agent's steps
        own = [one for one in self._steps if not one.is_copied_context]
        self._has_usage = any(_figures(one.metrics) for one in own)
        # After copied steps, some exporters' totals also cover the file that those came from.
        is_whole = len(own) == len(self._steps) or not self._has_usage
        self._totals = _figures(trajectory.final_metrics, "total_") if is_whole else {}

    def threads(self) -> list[Thread]:
        out, tools = self._out, self._trajectory.agent.tool_definitions
        out.now = self._trajectory.began or out.now
        out.thread.steps.append(Instructions(out.now or NO_TIME, [], tools))
        lacks: dict[Lack, object] = {
            "durations" if out.now else "times": True,
            "call_usage" if self._totals else "usage": not self._has_usage,
            "tools": not tools,
            "system": self._steps[0].source != "system",
        }
        out.thread.lacks = [name for name, is_lacking in lacks.items() if is_lacking]
        # Totals that no step accounts for cannot be shared out among several runs.
        prompts = _prompts(self._steps)[: 1 if self._totals and not self._has_usage else None]
        places = set(prompts)
        for place, step in enumerate(self._steps):
            if place in places and self._run:
                self._end(before=step.at)
            out.now = max(step.at, out.now or 0) if step.at else out.now
            self._add(step, is_prompt=place in places)
        if self._run:
            self._end(is_last=True)
        return [out.thread, *self._sub_agents]

    def _add(self, step: _Step, is_prompt: bool) -> None:
        out, message = self._out, _message(step)
        is_own = step.source == "agent" and not step.is_copied_context
        self._run += [step] * (is_own or is_prompt)
        if as_object((step.extra or {}).get("context_management")).get("boundary") == "replace":
            out.replace_history([])
        elif is_own and step.llm_call_count != 0:
            out.call(self._call(step, message))
        else:
            out.add_input(message, is_prompt=is_prompt)
        results, beneath = _paired(step), {}
        for call in tool_calls_in(message) if is_own else ():
            found = results.get(call.id, [])
            beneath[call.id] = out.tool(call, *_outcome(found))
        for call_id, found in results.items():
            for result in found:
                role = {"role": "tool", "tool_call_id": call_id} if call_id else {"role": "user"}
                if call_id or result.content:
                    out.add_input(*read_messages([role | {"content": result.content}]))
                for one in [] if step.is_copied_context else result.subagent_trajectory_ref or []:
                    self._delegate(one, beneath.get(call_id))

    def _call(self, step: _Step, message: Object) -> Object:
        extra = as_object((step.metrics or {}).get("extra"))
        attributes = {
            "cache_write_tokens": count(extra, *_CACHE_WRITES),
            "reasoning_tokens": count(extra, *_REASONING),
            "llm_call_count": step.llm_call_count if (step.llm_call_count or 0) > 1 else None,
        }
        model = step.model_name or self._trajectory.agent.model_name
        fields = {"output": message, "model": model, "attributes": known(attributes)}
        return fields | _figures(step.metrics)

    def _delegate(self, reference: _Reference, span_id: str | None) -> None:
        out = self._out
        if embedded := self._embedded.pop(reference.trajectory_id or "", None):
            own = id_of([out.thread.id, reference.trajectory_id])
            sub_agent = Builder(own, out.thread.agent, out.thread.instance, [])
            sub_agent.thread.title, sub_agent.now = embedded.agent.name, out.now
            sub_agent.thread.conversation_id = out.thread.conversation_id
            self._sub_agents += _Reading(embedded, sub_agent, self._path, self._was_read).threads()
            out.delegate(own, span_id)
        elif reference.trajectory_path:
            path = os.path.abspath(os.path.join(self._path, "..", reference.trajectory_path))  # noqa: PTH100, PTH118
            if self._was_read(path):  # it is a run of its own, and the totals would count it again
                self._totals = {}
            else:
                out.delegate(path, span_id)

    def _end(self, before: float | None = None, is_last: bool = False) -> None:
        trajectory, last = self._trajectory, self._run[-1]
        named = {one.trajectory_id for one in _references(self._steps)} if self._embedded else ()
        for own, one in list(self._embedded.items()):
            if is_last or (own not in named and before and (one.began or before) < before):
                self._delegate(_Reference(own), None)
        fields = {"timed": None if self._run[0].at and last.at else False}
        if is_last and not self._out.runs:
            fields |= self._totals
        if is_last and (error := as_text((trajectory.extra or {}).get("error"))):
            self._out.end("error", error, fields)
        elif is_last and (rest := trajectory.continued_trajectory_ref):
            self._out.end("unknown", None, fields | {"attributes": {"continued_in": rest}})
        else:
            self._out.end(_status(last), None, fields)
        self._run = []


def _apart_from_sub_agents(trajectory: _Trajectory) -> tuple[list[_Step], dict[str, _Trajectory]]:
    """Harbor's export of Claude Code has the sub-agents' steps among the others."""
    chains: dict[str | None, list[_Step]] = {None: []}
    for step in trajectory.steps:
        extra = step.extra or {}
        chain = as_text(extra.get("agent_id")) if extra.get("is_sidechain") else None
        chains.setdefault(chain, []).append(step)
    if not (steps := chains.pop(None)):
        steps, chains = trajectory.steps, {}
    agent = _Agent("sub-agent", trajectory.agent.model_name)
    embedded = {f"sidechain {name}": _Trajectory(agent, own) for name, own in chains.items()}
    for place, one in enumerate(trajectory.subagent_trajectories or []):
        is_named = one.trajectory_id and one.trajectory_id not in embedded
        embedded[as_text(one.trajectory_id) if is_named else f"embedded {place}"] = one
    return steps, {name: one for name, one in embedded.items() if one.steps}


def _references(steps: list[_Step]) -> list[_Reference]:
    results = (result for step in steps for result in step.results)
    return [one for result in results for one in result.subagent_trajectory_ref or []]


def _prompts(steps: list[_Step]) -> list[int]:
    """The places of the user's steps that begin a run. One in mid-task is the program's own."""
    places: list[int] = []
    latest, is_in_mid_task = None, False
    for place, step in enumerate(steps):
        if step.source == "user" and not is_in_mid_task:
            latest = place
        elif step.source == "agent" and not step.is_copied_context:
            places += [] if latest is None else [latest]
            latest, is_in_mid_task = None, _status(step) == "unknown"
    return places if latest is None else [*places, latest]


def _status(last: _Step) -> str:
    """How a run ended if this is its last step. The format does not say."""
    calls = last.tool_calls or []
    if last.source != "agent":
        return "unknown"
    if any(_FINISHES(one.function_name) for one in calls) or not (calls or last.results):
        return "ok"
    return "unknown" if last.results else "unanswered"


def _paired(step: _Step) -> dict[str, list[_Result]]:
    """The results by the id of their call, or under "" if they are of no one call."""
    ids = [one.tool_call_id for one in step.tool_calls or []]
    is_in_order = len(ids) in (1, len(step.results))
    paired: dict[str, list[_Result]] = {}
    for place, result in enumerate(step.results):
        by_order = ids[min(place, len(ids) - 1)] if is_in_order else ""
        paired.setdefault(result.source_call_id or by_order, []).append(result)
    return paired


def _outcome(results: list[_Result]) -> tuple[Object | None, Object]:
    if not results:
        return None, {}
    messages = read_messages([{"role": "tool", "content": one.content} for one in results])
    content = messages[0]["content"] if len(messages) == 1 else "\n".join(map(text_in, messages))
    flags = [(one.extra or {}).get(name) for one in results for name in _ERROR_FLAGS]
    if False in flags and True not in flags:  # a command that went well may print "Error"
        return {"content": content}, SUCCEEDED
    return {"content": content, "is_error": True in flags}, {}


def _message(step: _Step) -> Object:
    calls = [
        {"id": one.tool_call_id, "name": one.function_name, "arguments": one.arguments or {}}
        for one in step.tool_calls or []
    ]
    role = "assistant" if step.source == "agent" else step.source
    fields = {"content": step.message, "reasoning": step.reasoning_content, "tool_calls": calls}
    return read_messages([fields | {"role": role}])[-1]


def _figures(metrics: Object | None, prefix: str = "") -> Object:
    """Exporters write zeros for a usage or a price that they do not know."""
    given = metrics or {}
    figures = known({ours: number(given.get(prefix + name)) for name, ours in _FIGURES.items()})
    if not figures.get("costUsd"):
        figures.pop("costUsd", None)
    return figures if any(figures.values()) else {}
