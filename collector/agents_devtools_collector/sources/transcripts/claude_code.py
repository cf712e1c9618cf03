"""A session log of Claude Code. It has a line for each block of a reply, and each tool's result."""

from pathlib import PureWindowsPath

from agents_devtools_collector.sources.transcripts import line_types
from agents_devtools_collector.sources.transcripts.steps import (
    SUCCEEDED,
    Compaction,
    Ending,
    Input,
    Instructions,
    Lack,
    Reply,
    Result,
    Step,
    Thread,
)
from agents_devtools_collector.sources.transcripts.titles import NO_PROMPT, title_of
from agents_devtools_collector.store.entries import BadEntry, Fields, fields_of, time_of
from agents_devtools_protocol.conversation import read_messages, text_in
from agents_devtools_protocol.providers import anthropic
from agents_devtools_protocol.providers.common import error_text
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text

_READ = frozenset({
    "assistant", "user", "attachment", "system", "api-request", "api-request-shape",
    "fork-context-ref",
})  # fmt: skip
_TYPES = {f'"{one}"'.encode() for one in _READ | line_types.CLAUDE_CODE_PASSED}
_ONE_OF = ("parentUuid", "leafUuid", "sessionId", "isSnapshotUpdate", "parentLastUuid")
_LACKS: list[Lack] = ["system", "tools", "call_starts", "side_calls"]
_STOPPED = "[Request interrupted by user"
_DECLINED = "The user doesn't want to"
_COMMAND, _ITS_OUTPUT = ("<command-", "<bash-input>"), ("<local-command-", "<bash-std")
_NOTICES = ("<task-notification>", "<bash-notification>", "<agent-notification>")
_ENDS = ("headUuid", "tailUuid")


def recognises(fields: Fields) -> bool:
    """Qwen Code's lines have the same outer members, so the message is checked too."""
    if bytes(fields.get("type", b"")) not in _TYPES or fields.keys() & {"payload", "systemPayload"}:
        return False
    is_object = bytes(message := fields.get("message", b""))[:1] == b"{"
    is_ours = not is_object or "parts" not in fields_of(bytes(message), "`message`")
    return is_ours and any(key in fields for key in _ONE_OF)


class _Agent:
    """Reads the lines of the main agent, or of one sub-agent."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self._steps = thread.steps
        self._replies: dict[tuple[str, str], tuple[Reply, Object]] = {}  # by id and request
        self._asked_at: float | None = None
        self._failures: list[tuple[float, str]] = []
        self._lines: dict[str, range] = {}  # the steps that each gave, by its uuid
        self._preserved: tuple[str, list[Step]] = (
            "",
            [],
        )  # a line's uuid, and the steps kept after it
        self._repeated: list[tuple[Input, list[Step]]] = []
        self._moved_at: float | None = None  # while a turn is under way
        self._is_idle = False
        self._is_copying = False

    def fork(self) -> None:
        """A fork's log has its parent's last reply, and no earlier message."""
        self.thread.lacks, self._is_copying = [*self.thread.lacks, "inherited"], True

    def add(self, kind: str, line: Object) -> None:
        uuid, start = as_text(line.get("uuid")), len(self._steps)
        at = time_of(line)
        if kind == "assistant":
            self._reply(line, at)
        elif kind == "user":
            self._given(line, at)
        elif kind == "attachment":
            self._attachment(line, at)
        elif kind == "system":
            self._system(line, at)
        else:
            self._request(line, at)
        self._lines[uuid] = range(start, len(self._steps))
        if uuid and uuid == self._preserved[0]:
            self._steps.append(again := Input(at, []))
            self._repeated.append((again, self._preserved[1]))

    def finish(self) -> Thread:
        self._give_up()
        for call, reply in self._replies.values():
            call.fields = anthropic.read(reply) | call.fields
            call.fields["attributes"] |= {"provider": "anthropic", "api": "anthropic"}
        for again, steps in self._repeated:
            again.messages = [message for step in steps for message in _messages_of(step)]
        return self.thread

    def _reply(self, line: Object, at: float) -> None:
        message = as_object(line.get("message"))
        reply_id = as_text(message.get("id") or line.get("uuid")) or str(at)
        content = message.get("content")
        blocks = (
            [{"type": "text", "text": content}] if type(content) is str else as_objects(content)
        )
        if line.get("isApiErrorMessage"):
            error = text_in({"content": blocks})
            self._call(reply_id, at)[0].fields = {"status": "error", "error": error}
            self._end(at, "error", error)
            return
        if message.get("model") == "<synthetic>":  # no model said it, but the next one is sent it
            self._steps.append(Input(at, read_messages([{"role": "assistant", "content": blocks}])))
            return
        request = as_text(line.get("requestId"))
        call, reply = self._replies.get((reply_id, request)) or self._call(reply_id, at, request)
        # Each line repeats the usage, and an early one may have only the start of the output.
        reply |= {key: one for key, one in message.items() if one and key != "content"}
        reply["content"] += blocks
        self._moved_at, self._is_idle = max(at, call.at), False
        call.at = self._moved_at
        for block in (block for block in blocks if "id" in block):
            call.asked_at[as_text(block["id"])] = at
            if block.get("name") in ("Agent", "Task"):
                task = as_object(block.get("input")).get("prompt")
                call.tasks[as_text(block["id"])] = as_text(task)
        if line.get("attributionAgent") == "workflow-subagent":
            self.thread.aliases = [self._workflow]

    def _call(self, reply_id: str, at: float, request: str = "") -> tuple[Reply, Object]:
        call = Reply(at, reply_id, began=self._asked_at, failures=self._failures)
        call.is_copy, self._asked_at, self._failures = self._is_copying, None, []
        self._steps.append(call)
        return self._replies.setdefault((reply_id, request), (call, {"content": []}))

    def _give_up(self) -> None:
        """If failed attempts got no reply in the end, record a call that failed."""
        if self._failures:
            at, error = self._failures.pop()
            call = self._call(f"{self.thread.id}-{at:.0f}", at)[0]
            call.fields = {"status": "error", "error": error}
        self._asked_at = None

    def _end(self, at: float, status: str, error: str | None = None) -> None:
        self._give_up()
        self._steps.append(Ending(at, status, error))
        self._moved_at, self._is_idle = None, True

    def _given(self, line: Object, at: float) -> None:
        content, self._is_copying = as_object(line.get("message")).get("content"), False
        for message in read_messages([{"role": "user", "content": content}]):
            if message["role"] != "tool":
                self._said(message, line, at)
                continue
            details, ending = as_object(line.get("toolUseResult")), _ending(message, content)
            sub_agent = self._workflow if "transcriptDir" in details else details.get("agentId")
            self._steps.append(Result(at, message, ending, as_text(sub_agent) or None))
            self._moved_at = at
        if line.get("toolEndsTurn"):
            self._end(at, "ok")

    def _said(self, message: Object, line: Object, at: float) -> None:
        text, given = text_in(message), Input(at, [message])
        if text.startswith(_STOPPED):
            self._end(at, "cancelled")
        # Claude Code's own words belong to the turn, unless they come when it is over.
        is_aside = line.get("isMeta") and not (self._is_idle or "origin" in line)
        if not (
            is_aside or line.get("isCompactSummary") or text.startswith((_STOPPED, *_ITS_OUTPUT))
        ):
            title, origin = title_of(text), as_object(line.get("origin")).get("kind", "human")
            given.run_id = as_text(line.get("uuid")) or str(at)
            given.may_be_local = text.startswith(_COMMAND)
            given.is_notice = bool(
                line.get("isMeta")
                or origin != "human"
                or text.lstrip().startswith(_NOTICES)
                or (isinstance(message["content"], str) and not title)
            )
            given.title = title or (NO_PROMPT if given.is_notice else "An attachment")
            if not given.is_notice:
                self._give_up()
                self._moved_at, self._is_idle = None, False
            if "parentUuid" in line and not (given.is_notice and self._moved_at):
                given.after = as_text(line["parentUuid"]) or "start"
        self._steps.append(given)

    def _attachment(self, line: Object, at: float) -> None:
        """Most attachments are reminders, whose text only newer versions log."""
        attachment = as_object(line.get("attachment"))
        contents = [one.get("content") for one in as_objects(line.get("rendered"))]
        if not contents and attachment.get("type") == "queued_command":  # typed in mid-turn
            contents = [attachment.get("prompt")]
        if contents:
            given = [{"role": "user", "content": one} for one in contents]
            self._steps.append(Input(at, read_messages(given)))
        if attachment.get("type") == "max_turns_reached":
            self._end(at, "error", f"Reached max turns ({as_text(attachment.get('maxTurns'))})")

    def _system(self, line: Object, at: float) -> None:
        kind = as_text(line.get("subtype"))
        if kind == "compact_boundary":
            kept = as_object(as_object(line.get("compactMetadata")).get("preservedSegment"))
            head, tail = (self._lines.get(as_text(kept.get(end))) for end in _ENDS)
            if head is not None and tail is not None:
                anchor = as_text(kept.get("anchorUuid"))
                self._preserved = anchor, self._steps[head.start : tail.stop]
            self._steps.append(Compaction(at))
            self._asked_at = None
        elif kind == "api_error":
            error = as_object(line.get("error"))
            self._failures.append((at, error_text(error.get("formatted") or error) or "No answer"))
        elif kind == "local_command":
            self._steps.append(Input(at, [{"role": "user", "content": line.get("content")}]))
        elif kind == "turn_duration":
            if self._moved_at is not None:
                self._end(self._moved_at, "ok")
        elif kind not in line_types.CLAUDE_CODE_SHOWN:
            raise line_types.unknown("system", kind)

    def _request(self, line: Object, at: float) -> None:
        if shape := as_object(line.get("shape")):
            system = anthropic.messages({"system": shape.get("system")})
            # With the tools, Context would take the input for whole, and spread the rest over it.
            is_whole = "inherited" not in self.thread.lacks
            self._steps.append(Instructions(at, system, as_objects(shape.get("tools")) * is_whole))
            self.thread.lacks = ["side_calls"] if is_whole else ["side_calls", "inherited"]
        else:
            self._asked_at = self._asked_at or at

    @property
    def _workflow(self) -> str:
        """The alias of a workflow's agents, whose lines do not say which it is."""
        return f"{self.thread.conversation_id} workflow"


class ClaudeCode:
    def __init__(self) -> None:
        self._agents: dict[tuple[str, str], _Agent] = {}
        self._sidechains: dict[str, str] = {}  # by the uuid of each line, where it has no agentId
        self._lines: set[str] = set()
        self._is_fork = False

    def add(self, line: Object) -> None:
        kind, uuid = line.get("type"), as_text(line.get("uuid"))
        if not isinstance(kind, str):
            raise BadEntry("`type` is missing or is not a string")
        if kind in line_types.CLAUDE_CODE_PASSED or uuid in self._lines:
            return
        if kind not in _READ:
            raise line_types.unknown(kind)
        if uuid:
            self._lines.add(uuid)
        if kind == "fork-context-ref":  # the next line says whose it is
            self._is_fork = True
            return
        agent = self._agent(line)
        if self._is_fork:
            agent.fork()
            self._is_fork = False
        agent.add(kind, line)

    def threads(self) -> list[Thread]:
        return [agent.finish() for agent in self._agents.values()]

    def _agent(self, line: Object) -> _Agent:
        session, own = as_text(line.get("sessionId")), as_text(line.get("agentId"))
        if line.get("isSidechain") and not own:
            uuid = as_text(line.get("uuid"))
            own = self._sidechains.get(as_text(line.get("parentUuid")), uuid)
            self._sidechains[uuid] = own
        if (session, own) not in self._agents:
            project = PureWindowsPath(as_text(line.get("cwd"))).name or "main"
            thread = Thread(own or session, session, "claude-code", project, _LACKS)
            if own:
                thread.title, thread.parent_id = "sub-agent", session
            self._agents[session, own] = _Agent(thread)
        return self._agents[session, own]


def _messages_of(step: Step) -> list[Object]:
    if isinstance(step, Reply):
        return as_objects([step.fields.get("output")])
    if isinstance(step, Result):
        return [step.message]
    return step.messages if isinstance(step, Input) else []


def _ending(result: Object, content: object) -> Object:
    """The `is_error` flag wins over the text: a command that went well may print "Error"."""
    text = text_in(result)
    if not result.get("is_error"):
        parts = as_objects(content)
        own = (one for one in parts if one.get("tool_use_id") == result.get("tool_call_id"))
        is_fine = next(own, {}).get("is_error") is False
        return SUCCEEDED if is_fine else {}
    if text.startswith((_DECLINED, _STOPPED)):
        return {"status": "cancelled"}
    error = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    return {"status": "error", "error": error[:2_000] or "The tool failed"}
