"""Keep the vectors of a process's embeddings, until they reach the limit."""

from msgspec import Raw, json

from agents_devtools_protocol import limits
from agents_devtools_protocol.wire.vectors import PACKED, packed

_WORDIEST = 8  # how many times its packed size a reply may be


class VectorBudget:
    def __init__(self) -> None:
        self._room, self._room_for_queries = limits.VECTOR_BYTES, limits.QUERY_VECTOR_BYTES

    def kept(self, body: dict[str, Raw], is_query: bool) -> Raw | None:
        """A reply's body with its vectors packed, or None if there is no room for it."""
        if any(PACKED.search(memoryview(one)[:100_000]) for one in body.values()):
            return Raw(json.encode(body))  # it comes from a file of calls
        room, small = self._room + self._room_for_queries * is_query, None
        if sum(map(len, body.values())) <= room * _WORDIEST:
            small = json.encode({name: packed(one, name) for name, one in body.items()})
        if small is None or len(small) > room:
            self._room = 0  # so that the rest of a large job is not packed in vain
            return None
        self._room_for_queries -= max(len(small) - self._room, 0)
        self._room = max(self._room - len(small), 0)
        return Raw(small)


of_this_process = VectorBudget()
