"""Recognise a request that goes on from a live call.

The relay never sees a live reply, so the linker has nothing to go by. But a program sends each
reply back, and one that is neither recorded nor the program's own came from the provider.
"""

from collections.abc import Hashable, Iterator, Mapping

from agents_devtools_collector.conversation.messages import Message, message_of
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request


class LiveReplies:
    def __init__(self, recording: Recording, requests: Mapping[Recorded, Request]) -> None:
        """`requests` are those of the calls that may be replayed."""
        replies = [message_of(said) for one in requests if (said := recording.said_in(one))]
        items = {item for request in requests.values() for item in request.history}
        sent = [one for item in items for one in item.messages if one.role == "assistant"]
        # Equal jobs differ only in the ids of their tool calls, but some frameworks make those up.
        self._keeps_ids = not _ids_in(sent) or not _ids_in(sent).isdisjoint(_ids_in(replies))
        self._keeps_ids &= bool(_ids_in(replies))
        self._known = set(map(self._key, replies + sent))
        self._responses = {one.attributes.get("response_id") for one in requests}
        self._named = {one.held.reply for one in requests.values()}
        self._sent_live: set[Hashable] = set()

    def note_live(self, asked: Request) -> None:
        if not self._sent_live:  # no reply is live yet, so these are the program's own examples
            self._known.update(map(self._key, asked.messages()))
        self._sent_live.update(self._parts(asked), [None])

    def is_carried_by(self, asked: Request) -> bool:
        if not self._sent_live:
            return False
        held = asked.held
        if held.reply and held.reply not in self._named:
            return held.reply not in self._responses
        if held.conversation in self._sent_live:
            return True
        replies = (one for one in asked.messages() if one.role == "assistant")
        is_new = not self._known.issuperset(map(self._key, replies))
        return is_new and not self._sent_live.isdisjoint(self._parts(asked))

    def path(self, request: Request) -> Iterator[Hashable]:
        """A key for each message, which ignores what may drift."""
        return (self._key(one) for one in request.messages() if one.role != "system")

    def _key(self, message: Message) -> Hashable:
        is_of_a_tool = self._keeps_ids and (message.tools or message.is_result)
        return 0 if message.is_result else message.loose, message.ids if is_of_a_tool else ()

    def _parts(self, request: Request) -> Iterator[int | str]:
        yield from (one.seen for one in request.messages() if one.role != "system")
        yield from filter(None, [request.held.conversation])


def _ids_in(messages: list[Message]) -> set[str]:
    return {one for message in messages if message.tools for one in message.ids if one}
