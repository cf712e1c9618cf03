"""A session log of Claude Code. It has a line for each block of a reply, and each tool's result."""

from collections.abc import Container
from pathlib import PureWindowsPath

from agents_devtools_collector.sources.transcripts.steps import (
    Compaction,
    Ending,
    Input,
    Instructions,
    Lack,
    Reply,
    Result,
    Thread,
)
from agents_devtools_collector.store.entries import BadEntry, time_of
from agents_devtools_protocol.conversation import read_messages, text_in
from agents_devtools_protocol.providers import anthropic
from agents_devtools_protocol.providers.common import error_text
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed

_ONE_OF = ("parentUuid", "leafUuid", "sessionId", "isSnapshotUpdate")
_LACKS: list[Lack] = ["system", "tools", "call_starts", "side_calls"]
_STOPPED = "[Request interrupted by user"
_DECLINED = "The user doesn't want to"
_COMMAND, _ITS_OUTPUT = ("<command-", "<bash-input>"), ("<local-command-", "<bash-std")


def recognises(keys: Container[str]) -> bool:
    return "type" in keys and "payload" not in keys and any(key in keys for key in _ONE_OF)


class _Agent:
    """The main one, or a sub-agent."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.replies: dict[str, tuple[Reply, Object]] = {}
        self.asked_at: float | None = None
        self.failures: list[tuple[float, str]] = []


class ClaudeCode:
    def __init__(self) -> None:
        self._agents: dict[tuple[str, str], _Agent] = {}
        self._sidechains: dict[str, str] = {}  # by the uuid of each line, where it has no agentId
        self._lines: set[str] = set()

    def add(self, line: Object) -> None:
        kind, uuid = line.get("type"), as_text(line.get("uuid"))
        if not isinstance(kind, str):
            raise BadEntry("`type` is missing or is not a string")
        if uuid in self._lines or not (uuid or "message" in line or "shapeHash" in line):
            return
        if uuid:
            self._lines.add(uuid)
        if kind == "assistant":
            self._reply(self._agent(line), line, time_of(line))
        elif kind == "user":
            self._given(self._agent(line), line, time_of(line))
        elif kind in ("system", "attachment", "api-request", "api-request-shape"):
            self._other(self._agent(line), line, time_of(line))

    def threads(self) -> list[Thread]:
        for agent in self._agents.values():
            for call, reply in agent.replies.values():
                call.fields = anthropic.read(reply) | call.fields
                call.fields["attributes"] |= {"provider": "anthropic", "api": "anthropic"}
        threads = [agent.thread for agent in self._agents.values()]
        _link_by_prompt(threads, set(self._sidechains.values()))
        return threads

    def _agent(self, line: Object) -> _Agent:
        session, own = as_text(line.get("sessionId")), as_text(line.get("agentId"))
        if line.get("isSidechain") and not own:
            uuid = as_text(line.get("uuid"))
            own = self._sidechains.get(as_text(line.get("parentUuid")), uuid)
            self._sidechains[uuid] = own
        if (session, own) not in self._agents:
            project = PureWindowsPath(as_text(line.get("cwd"))).name or "main"
            thread = Thread(own or session, session, "claude-code", project, _LACKS)
            thread.title = "sub-agent" if own else None
            self._agents[session, own] = _Agent(thread)
        return self._agents[session, own]

    def _reply(self, agent: _Agent, line: Object, at: float) -> None:
        message = as_object(line.get("message"))
        reply_id = as_text(message.get("id") or line.get("uuid")) or str(at)
        content = message.get("content")
        blocks = (
            [{"type": "text", "text": content}] if type(content) is str else as_objects(content)
        )
        if message.get("model") == "<synthetic>" or line.get("isApiErrorMessage"):
            if line.get("isApiErrorMessage"):
                error = text_in({"content": blocks})
                self._call(agent, reply_id, at)[0].fields = {"status": "error", "error": error}
                agent.thread.steps.append(Ending(at, "error", error))
            return
        call, reply = agent.replies.get(reply_id) or self._call(agent, reply_id, at)
        # Each line repeats the usage, and an early one may have only the start of the output.
        reply |= {key: one for key, one in message.items() if one and key != "content"}
        reply["content"] += blocks
        call.at = max(at, call.at)
        call.asked_at |= {as_text(block["id"]): at for block in blocks if "id" in block}

    def _call(self, agent: _Agent, reply_id: str, at: float) -> tuple[Reply, Object]:
        call = Reply(at, reply_id, began=agent.asked_at, failures=agent.failures)
        agent.asked_at, agent.failures = None, []
        agent.thread.steps.append(call)
        return agent.replies.setdefault(reply_id, (call, {"content": []}))

    def _given(self, agent: _Agent, line: Object, at: float) -> None:
        content = as_object(line.get("message")).get("content")
        for message in read_messages([{"role": "user", "content": content}]):
            text = text_in(message)
            if message["role"] == "tool":
                sub_agent = as_text(as_object(line.get("toolUseResult")).get("agentId")) or None
                ending = _ending(message, as_objects(content))
                agent.thread.steps.append(Result(at, message, ending, sub_agent))
                continue
            is_aside = line.get("isMeta") or line.get("isCompactSummary")
            is_prompt = not (is_aside or text.startswith((_STOPPED, *_ITS_OUTPUT)))
            run_id = (as_text(line.get("uuid")) or str(at)) if is_prompt else None
            after = as_text(line.get("parentUuid")) or None
            agent.thread.steps.append(
                Input(at, [message], run_id, text.startswith(_COMMAND), after)
            )
            if text.startswith(_STOPPED):
                agent.thread.steps.append(Ending(at, "cancelled"))
            if is_prompt:
                agent.asked_at, agent.failures = None, []

    def _other(self, agent: _Agent, line: Object, at: float) -> None:
        thread = agent.thread
        if shape := as_object(line.get("shape")):
            system = anthropic.messages({"system": shape.get("system")})
            thread.steps.append(Instructions(at, system, as_objects(shape.get("tools"))))
            thread.lacks = ["side_calls"]
        elif line["type"] == "api-request":
            agent.asked_at = agent.asked_at or at
        elif rendered := as_objects(line.get("rendered")):
            given = [{"role": "user", "content": one.get("content")} for one in rendered]
            thread.steps.append(Input(at, read_messages(given)))
        elif line.get("subtype") == "compact_boundary":
            thread.steps.append(Compaction(at))
            agent.asked_at = None
        elif line.get("subtype") == "api_error":
            error = as_object(line.get("error"))
            agent.failures.append((at, error_text(error.get("formatted") or error) or "No answer"))


def _ending(result: Object, parts: list[Object]) -> Object:
    """A flag counts before the text: a command that went well may print "Error"."""
    text = text_in(result)
    if not result.get("is_error"):
        own = (one for one in parts if one.get("tool_use_id") == result.get("tool_call_id"))
        is_fine = next(own, {}).get("is_error") is False
        return {"status": "ok", "attributes": {"is_error": False}} if is_fine else {}
    if text.startswith((_DECLINED, _STOPPED)):
        return {"status": "cancelled"}
    error = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    return {"status": "error", "error": error[:2_000] or "The tool failed"}


def _link_by_prompt(threads: list[Thread], unnamed: set[str]) -> None:
    """Before version 2, a sub-agent is in its parent's file, and only its task says whose it is."""
    by_prompt: dict[str, list[str]] = {}
    for thread in threads:
        if thread.id in unnamed and thread.steps and isinstance(first := thread.steps[0], Input):
            by_prompt.setdefault("".join(map(text_in, first.messages)), []).append(thread.id)
    started: dict[str, str] = {}
    for step in (step for thread in threads for step in thread.steps) if by_prompt else ():
        if isinstance(step, Reply):
            for one in as_objects(as_object(step.fields.get("output")).get("tool_calls")):
                prompt = as_object(parsed(one["function"]["arguments"])).get("prompt")
                if waiting := by_prompt.get(as_text(prompt)):
                    started[as_text(one["id"])] = waiting.pop(0)
        elif isinstance(step, Result):
            step.thread_id = step.thread_id or started.get(as_text(step.message["tool_call_id"]))
