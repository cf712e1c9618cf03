"""Find the tools of a recording that would run in a replay, and for which it has no result."""

import re
from collections.abc import Callable, Collection

from msgspec import Raw, json

from agents_devtools_collector.conversation.payloads import forces_a_tool, offered_by
from agents_devtools_collector.conversation.tracked import IS_AN_ANSWER, MALFORMED
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.recorded_tools import RecordedTool
from agents_devtools_protocol.lenient_json import raw_members
from agents_devtools_protocol.tool_result import COMMAND, FUNCTION, TRACE
from agents_devtools_protocol.values import as_text

_NOT_SEEN = "was not seen to run, so its result is known only from the messages"
_NO_RESULT = "has no result to serve: the recording is older, or its function was not seen"
_UNFINISHED = "had not ended when the recording did"
_UNDER_THE_TAP = "runs in a program that the tap cannot reach"
_IN_NODE = "runs in Node, and not by the AI SDK 7 or the OpenAI Agents SDK"
# Frameworks' own names for tools that only hand over, or end the run.
_STEERS = re.compile(
    r"transfer_to_agent|(delegate_work|ask_question)_to_coworker|final_(answer|result|output)"
).fullmatch
_REFUSED = re.compile(
    r"(?is).{0,120}\b(user|human|operator|reviewer|permission|approval)\b.{0,60}"
    r"\b(denied|declined|rejected|refused|cancell?ed|did not approve)\b"
    r"|\W*((denied|declined|rejected|refused|cancell?ed|skipped) by\b|not approved\b|denied\W*$)"
).match
_REPORTS = re.compile(
    r"\s*((?i:call id:|observations?:|<tool_res|tool (result|output))|<returncode>)"
).match
_ACTION = re.compile(
    r"(?mi)^(?:Action ?\d*:|\[\[ ## next_tool_name ## \]\])\s*(?!fin(?:al|ish))(\w[\w-]*)"
).search
# The last step of an agent that writes Python, if it does more than give its answer.
_CODE_THAT_ENDS = re.compile(
    r"(?s)(?:<code>|```py\w*)\n(?=.*?\bfinal_answer\().*?\b(?!final_answer|print)\w+\("
).search
_NAMES_AN_AGENT = re.compile(r'.{0,60}"assistant\\?":').match  # as the OpenAI Agents SDK hands over
_ENDS = re.compile(r"(?i)final|finish|submit|answer|none").match


class Unserved:
    """`guarded` are the requests that most likely never ran. A replay watches for them."""

    def __init__(
        self,
        recording: Recording,
        replaced: Collection[Recorded],
        is_live: Callable[[str], bool],
        is_hooked: bool,
        paused: Collection[Recorded],
    ) -> None:
        self.guarded: list[RecordedTool] = []
        self.reasons: dict[str, str] = {}  # by the tool's name; each has the tool as its subject
        self._recording, self._tools = recording, recording.tools
        self._is_live, self._is_hooked = is_live, is_hooked
        self._replaced = replaced
        # With its process, since a worker may be seen for one call and not for the next.
        self._seen = {
            (one.name, one.span.sender) for one in self._tools.calls if _is_by_function(one)
        }
        followed = self._tools.model_calls.get
        self._with_tools = {one.call or followed(one.span.follows) for one in self._tools.calls}
        self._shown = {(one.call, one.name) for one in self._tools.calls}
        for tool in self._tools.calls:
            if self._is_reached(tool.span) and tool.call not in self._replaced:
                self._judge(tool)
        for call in recording.calls:
            self._judge_call(call)
        for span in paused:
            for tool in self._tools.outer_tools(span):
                if tool.call not in replaced:
                    self._add(tool.name, "has to run, since a step that --break names is inside it")

    def _add(self, name: str, why: str) -> None:
        if not self._is_live(name):
            self.reasons.setdefault(name, why if self._is_hooked else _UNDER_THE_TAP)

    def _is_reached(self, span: Recorded) -> bool:
        """False inside a tool that is served."""
        return not self._is_hooked or not any(
            one.can_be_served and not self._is_live(one.name) and one.call not in self._replaced
            for one in self._tools.outer_tools(span)
        )

    def _judge(self, tool: RecordedTool) -> None:
        span, result = tool.span, tool.result
        if result is None:
            if not self._tools.is_a_part(tool):
                self._judge_unseen(tool)
        elif result.lost:
            self._add(tool.name, f"gave a result that {result.lost}")
        elif result.can_be_served and not self._is_hooked:
            self._add(tool.name, _UNDER_THE_TAP)
        elif span.status == "running" and not (result.can_be_served or result.hands_off):
            self._add(tool.name, _UNFINISHED)

    def _judge_unseen(self, tool: RecordedTool) -> None:
        span = tool.span
        if span.attributes.get("entered") is False or _STEERS(tool.name.rpartition(" ")[2]):
            return
        if tool.call and tool.call.is_of_node and (span.is_inferred or span.status != "running"):
            said = as_text(self._tools.value(span.packed_output))
            is_handoff = tool.name.startswith("transfer_to_") and _NAMES_AN_AGENT(said)
            if not is_handoff and span.error != MALFORMED and self._was_offered(tool):
                self._add(tool.name, _IN_NODE)
        elif not span.is_inferred:
            self._add(tool.name, _UNFINISHED if span.status == "running" else _NO_RESULT)
        elif span.error != MALFORMED and self._was_offered(tool):
            said = as_text(self._tools.value(span.packed_output))
            would_be_seen = (tool.name, (tool.call or span).sender) in self._seen
            if self._is_hooked and (would_be_seen or _REFUSED(said)):
                self.guarded.append(tool)
            else:
                self._add(tool.name, _NOT_SEEN)

    def _was_offered(self, tool: RecordedTool) -> bool:
        names = tool.call and tool.call.attributes.get("tools")
        if tool.call is None or not isinstance(names, list) or tool.name in names:
            return True
        return not offered_by(self._request_of(tool.call), Raw(json.encode(names)))

    def _request_of(self, call: Recorded) -> dict[str, Raw]:
        body = self._recording.body_of(call) if call.packed_request else {}
        return raw_members(json.encode(body))

    def _judge_call(self, call: Recorded) -> None:
        if call in self._replaced:
            for tool in self._tools.outer_tools(call):
                if tool.call not in self._replaced:
                    self._add(tool.name, f"makes call {call.number}, which is to go live")
            return
        if call.is_of_node and call.status != "error" and self._is_reached(call):
            self._judge_unanswered(call)
        if call not in self._with_tools and call.status == "ok" and self._is_reached(call):
            self._judge_reply(call, self._tools.next_call.get(call))

    def _judge_unanswered(self, call: Recorded) -> None:
        """In Node, a tool whose result went to no model has left no span, and may well have run."""
        reply = self._recording.said_in(call)
        if reply and reply.calls and not forces_a_tool(self._request_of(call)):
            for one in reply.calls:
                if (call, one.name) not in self._shown and not IS_AN_ANSWER(one.name):
                    self._add(one.name, _IN_NODE)

    def _judge_reply(self, call: Recorded, later: Recorded | None) -> None:
        """Two kinds of tool have no span: one written as text, and one that ended the run."""
        if (reply := self._recording.said_in(call)) is None:
            return
        if not reply.calls:
            report = self._recording.last_message(later) if later else ""
            if (named := _ACTION(reply.text)) and "observation" in report.lower():
                self._add(named[1], "was asked for in the model's text, and not seen to run")
            elif _REPORTS(report) if later else _CODE_THAT_ENDS(reply.text):
                self._add(COMMAND, "stands for the model's code, which was not seen to run")
        elif later is None and self._recording.has_failed_root(call):
            for one in () if forces_a_tool(self._request_of(call)) else reply.calls:
                would_be_seen = (one.name, call.sender) in self._seen
                if not (would_be_seen or _STEERS(one.name) or _ENDS(one.name)):
                    self._add(one.name, "was asked for just before the run failed, and not seen")


def _is_by_function(tool: RecordedTool) -> bool:
    return tool.result is not None and tool.result.via in (FUNCTION, TRACE)
