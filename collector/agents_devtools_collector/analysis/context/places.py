"""Where things are in the request that was sent: our own messages, and what an error points at."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from agents_devtools_collector.analysis.context.links import UNREADABLE
from agents_devtools_collector.analysis.rows import NULL, Row
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.providers import APIS, api_named, interactions, responses
from agents_devtools_protocol.values import Object, as_object, as_text
from agents_devtools_protocol.wire.history import PROMPT_NAMES, SYSTEM_NAMES, history_name
from agents_devtools_protocol.wire.pointers import Path, pointed_at

_SIDES = {"responses": responses.is_the_models, "interactions": interactions.side_of}


class SentRequest:
    """Reads no more of a long history than a question needs."""

    def __init__(self, row: Row, expander: Expander) -> None:
        self._expander, self._input, self._request = expander, row.input, row.request
        self._attributes, self._is_answered = row.attributes, row.output != NULL

    def pointed_at(self, error: str | None) -> list[Path]:
        """An error that follows a reply is not the provider's refusal."""
        if not error or self._is_answered or self._request == NULL:
            return []
        request = as_object(decode_json(self._expander.whole(bytes(self._request))))
        param = self._attribute("error_param")
        return pointed_at(self._attribute("api"), request, error, param)

    def places(self, numbers: Iterable[int | None]) -> dict[int, list[Path]]:
        """For each of these places in the input, the items of the request that it was made from.

        It walks back from the end, and stops where the input is no translation of the request."""
        expander, api = self._expander, self._attribute("api")
        wanted = {one for one in numbers if one is not None}
        if not wanted or api not in APIS:
            return {}
        request = expander.members(expander.as_in_a_blob(self._request))
        messages = expander.items(expander.as_in_a_blob(self._input))
        found: dict[int, list[Path]] = {}
        # The system prompt often changes, and must not cost a walk through the whole history.
        if 0 in wanted and messages and self._role(messages[0]) in ("system", "developer"):
            own: list[Path] = [(one,) for one in SYSTEM_NAMES if one in request and api != "chat"]
            items = expander.items(request.get(name := history_name(api), b""))
            if own or (items and self._role(items[0]) == self._role(messages[0])):
                found[0] = own[:1] or [(name, 0)]
        number, first = len(messages), min(wanted - found.keys(), default=len(messages))
        try:
            for paths, made in self._turns(api, request):
                for message in reversed(made):
                    if (number := number - 1) < first:
                        return found
                    if self._role(messages[number]) != message.get("role"):
                        return {}
                    if number in wanted:
                        found[number] = paths
        except UNREADABLE:
            return {}
        return found

    def _turns(
        self, api: str, request: dict[str, bytes]
    ) -> Iterator[tuple[list[Path], list[Object]]]:
        """The last first: the items of each turn, and the messages that they are translated to."""
        name, translate = history_name(api), api_named(api).messages
        items = self._expander.items(request.get(name, b""))
        backwards = ((n, self._value(items[n])) for n in reversed(range(len(items))))
        objects = (pair for pair in backwards if isinstance(pair[1], dict))
        side_of = _SIDES.get(api, lambda _: "")
        # Only neighbours of one side make a message together.
        for _, group in groupby(objects, lambda pair: side_of(pair[1]) or pair):
            turn = list(group)[::-1]
            yield [(name, n) for n, _ in turn], translate({name: [one for _, one in turn]})
        prompt = [] if items else [one for one in (name, *PROMPT_NAMES) if one in request][:1]
        given = {one: self._value(request[one]) for one in prompt}
        yield [(one,) for one in prompt], translate(given) if given else []

    def _attribute(self, name: str) -> str:
        return as_text(as_object(decode_json(self._attributes)).get(name))

    def _role(self, message: bytes) -> Any:
        return self._value(self._expander.members(message).get("role", b"null"))

    def _value(self, stored: bytes) -> Any:
        return decode_json(self._expander.built(stored))
