"""What a pause leaves for the rest of its conversation: a step to take, and an edit to keep."""

from typing import NamedTuple

from agents_devtools_collector.conversation.messages import Message, message_of
from agents_devtools_collector.replay.breakpoints.edits import Edit
from agents_devtools_collector.replay.breakpoints.replies import Reply
from agents_devtools_collector.replay.requests import Request
from agents_devtools_collector.replay.verdict import RerunCall
from agents_devtools_protocol.values import as_object, as_text


class Kept(NamedTuple):
    call: RerunCall
    edit: Edit
    said: Message | None  # the reply that the program got
    response_id: str
    followers: dict[int, int]  # the number of each later call, by its place


class Trail:
    def __init__(self) -> None:
        self._steps: list[RerunCall | None] = []  # the last call of each; None if that is not known
        self._kept: list[Kept] = []

    def step_from(self, call: RerunCall | None) -> None:
        self._steps.append(call)

    def stop_stepping(self) -> None:
        self._steps.clear()

    def drop_edits(self) -> None:
        self._kept.clear()

    def takes_step(self, follows: int | None, later: RerunCall | None = None) -> bool:
        """Whether a pending step stops at the call `later` or, if that is None, at a tool.

        `follows` is the last call of its thread or task. A framework may run each step in a new
        task, and then only the messages tell."""
        for place, call in enumerate(self._steps):
            is_next = call is None or follows == call.number
            if not is_next and call and later and (follows or 0) < call.number:
                is_next = _has_same_task(call.asked, later.asked)
            is_next |= not (later or follows)
            if is_next:
                del self._steps[place]
                return True
        return False

    def keep(self, call: RerunCall, edit: Edit | None, reply: Reply | None) -> None:
        """Keep the edit for the conversation's later calls. With none, drop any earlier one."""
        if not (edit and reply):
            self._kept = [one for one in self._kept if not _goes_on(one, call)]
            return
        fields, said = reply.fields, reply.said
        response_id = as_text(as_object(fields.get("attributes")).get("response_id"))
        for earlier in self._kept:
            if _goes_on(earlier, call):
                earlier.followers[_place_of(call)] = call.number
        self._kept.append(Kept(call, edit, message_of(said) if said else None, response_id, {}))

    def kept_for(self, later: RerunCall) -> Kept | None:
        return next((one for one in reversed(self._kept) if _goes_on(one, later)), None)


def _place_of(call: RerunCall) -> int:
    if call.asked is None:
        return call.number
    return hash((call.asked.held.reply, *call.asked.loose_history()))


def _goes_on(kept: Kept, later: RerunCall) -> bool:
    """Whether `later` continues the edited call. Equal jobs differ only in the replies."""
    if later.number == kept.call.number or later.asked is None:
        return later.number == kept.call.number
    if kept.followers.get(_place_of(later), later.number) != later.number:
        return False  # its conversation has been at this place already
    if named := later.asked.held.reply:
        return named == kept.response_id
    new = _after(kept.call.asked, later.asked)
    replies = [one for one in new or () if one.role == "assistant"]
    if (said := kept.said) is None:
        return bool(replies) and later.follows == kept.call.number
    is_by_id = bool(said.tools) and any(said.ids)
    return any(
        not set(one.ids).isdisjoint(said.ids)
        if is_by_id and any(one.ids)
        else one.loose == said.loose
        for one in replies
    )


def _has_same_task(earlier: Request | None, later: Request | None) -> bool:
    """A hand-off may rewrite all that follows the first message."""
    if earlier is None or later is None:
        return False
    old, new = earlier.loose_history(), later.loose_history()
    return old[:1] == new[:1] and len(new) > 1


def _after(earlier: Request | None, later: Request | None) -> list[Message] | None:
    """The messages that `later` adds. None if it does not go on from `earlier`."""
    if earlier is None or later is None:
        return None
    size = len(earlier.history)
    if [one.loose for one in earlier.history] != [one.loose for one in later.history[:size]]:
        return None
    return [one for item in later.history[size:] for one in item.messages] or None
