"""How a tool of Codex ended, and which sub-agent it gave work to."""

from agents_devtools_collector.conversation.tool_failure import failure_in
from agents_devtools_collector.sources.transcripts.steps import SUCCEEDED, Result, Thread
from agents_devtools_protocol.conversation import text_in
from agents_devtools_protocol.values import Object, as_object, as_text, parsed

# The events that tell of a tool before its result does. Newer versions put them in an item.
EVENTS = frozenset({
    "exec_command_end", "patch_apply_end", "mcp_tool_call_end", "sub_agent_activity",
    "collab_agent_interaction_end",
})  # fmt: skip
_REFUSED = ("unsupported ", "apply_patch verification failed", "failed ", "execution error")
_BY_THE_USER = ("aborted by user", "rejected by user")


class Tools:
    def __init__(self) -> None:
        self._statuses: dict[str, str] = {}  # both by the id of the call
        self._sub_agents: dict[str, str] = {}

    def asked(self, item: Object) -> None:
        if item.get("name") == "send_input":
            given = as_object(parsed(item.get("arguments")))
            target = given.get("target") or given.get("id")
            self._sub_agents[as_text(item.get("call_id"))] = as_text(target)

    def note(self, event: Object) -> None:
        call_id = as_text(event.get("call_id") or event.get("event_id") or event.get("id"))
        result = as_object(event.get("result"))
        is_error = "Err" in result or as_object(result.get("Ok")).get("isError")
        if event.get("status") == "declined":
            self._statuses[call_id] = "cancelled"
        elif is_error or event.get("status") == "failed" or event.get("success") is False:
            self._statuses[call_id] = "error"
        if other := as_text(event.get("agent_thread_id") or event.get("receiver_thread_id")):
            self._sub_agents[call_id] = other

    def result(self, message: Object, thread: Thread, at: float) -> Result:
        call_id, said = as_text(message.get("tool_call_id")), as_object(parsed(message["content"]))
        other = self._sub_agents.pop(call_id, None) or as_text(said.get("agent_id"))
        if not other and (path := as_text(said.get("task_name"))):
            other = alias_of(thread.id, path)
        is_below = other and other not in (thread.parent_id, thread.conversation_id)
        ending = _ending(message, self._statuses.pop(call_id, None))
        return Result(at, message, ending, other if is_below else None)


def alias_of(parent_id: str, path: str) -> str:
    return f"{parent_id} {path}"


def _ending(result: Object, status: str | None) -> Object:
    text = text_in(result)
    if text.startswith("Script completed\n"):  # what it printed may say anything
        return SUCCEEDED
    if text.startswith("Script failed\n"):
        return {"status": "error", "error": text.rpartition("Script error:\n")[2][:2_000] or text}
    head = text[:80].partition("Output:")[0]
    is_stopped = text.startswith("aborted") or any(words in head for words in _BY_THE_USER)
    if is_stopped or status == "cancelled":
        return {"status": "cancelled"}
    if text.startswith(_REFUSED) or status:
        error = failure_in(result) or text[:2_000] or "The tool failed"
        return {"status": "error", "error": error}
    return {}
