"""Pick the names of tools out of a reply as it arrives, without reading the rest of it."""

from codecs import BOM_UTF8
from typing import Any

from agents_devtools_protocol.values import as_text, decoded
from agents_devtools_protocol.wire.body import Body, Head

Asked = tuple[str, str]  # the id of a tool call, if it has one, and its name

_MARKS = (b'"tool_calls"', b'"tool_use"', b'_call"', b'"functionCall"', b'"toolUse"')
_HOLDS_A_CALL = ("function", "custom", "function_call", "functionCall", "toolUse")
_IS_A_CALL = ("tool_use", "function_call", "custom_tool_call")
_CONTAINERS = (dict, list)
_NOT_THE_MODELS = ("tools", "tool_choice", "input", "logprobs", "usage")


class AskedTools:
    """Gives each tool call once. Raises what `Body` raises."""

    def __init__(self, head: Head) -> None:
        self._body = None if _is_text(head) else Body(head)
        self._is_stream = False
        self._unread: list[bytes] = []
        self._seen: set[Asked] = set()

    def feed(self, chunk: bytes) -> list[Asked]:
        if self._body is not None:
            return self._calls_in([value for _, value in self._body.feed(chunk)])
        if not self._unread:  # the first chunk has all up to the first name
            self._is_stream = chunk.lstrip().startswith((b"data:", b"event:", b":"))
        if not self._is_stream or b"\n" not in chunk:
            self._unread.append(chunk)
            return []
        lines, _, rest = b"".join([*self._unread, chunk]).rpartition(b"\n")
        self._unread = [rest]
        return self._in_lines(lines)

    def finish(self) -> list[Asked]:
        rest = b"".join(self._unread) if self._body is None else self._body.whole()
        self._unread, self._body = [], None
        if not _has_a_call(rest):
            return []
        whole = decoded(rest.removeprefix(BOM_UTF8).decode(errors="replace"))
        return self._in_lines(rest) if type(whole) is str else self._calls_in([whole])

    def _in_lines(self, lines: bytes) -> list[Asked]:
        if not _has_a_call(lines):
            return []
        texts = (line[line.find(b"{") :] for line in lines.split(b"\n") if _has_a_call(line))
        return self._calls_in([decoded(text.decode(errors="replace")) for text in texts])

    def _calls_in(self, values: list[Any]) -> list[Asked]:
        new = []
        for call in _calls_within(values):
            if not call[0] or call not in self._seen:
                new.append(call)
                self._seen.add(call)
        return new


def may_ask(head: Head, body: bytes) -> bool:
    """A quick first test, since most replies name no tool."""
    return b'"name"' in body or not _is_text(head)


def _is_text(head: Head) -> bool:
    return head.encoding in ("", "identity") and "eventstream" not in head.content_type


def _has_a_call(text: bytes) -> bool:
    return b'"name"' in text and any(map(text.__contains__, _MARKS))


def _calls_within(values: list[Any]) -> list[Asked]:
    calls = []
    waiting: list[tuple[Any, str, Any]] = [(values, "", "")]  # each with its key and an outer id
    while waiting:
        value, key, outer_id = waiting.pop()
        if type(value) is list:
            for item in reversed(value):
                waiting.append((item, key, ""))
        elif type(value) is not dict:
            continue
        elif key in _HOLDS_A_CALL or value.get("type") in _IS_A_CALL:
            if (name := value.get("name")) and type(name) is str:
                calls.append((as_text(_id_of(value) or outer_id), name))
        else:
            own_id = _id_of(value) if key == "tool_calls" else ""
            for inner_key, inner in reversed(value.items()):
                if type(inner) in _CONTAINERS and inner_key not in _NOT_THE_MODELS:
                    waiting.append((inner, inner_key, own_id))
    return calls


def _id_of(call: dict[str, Any]) -> Any:
    return call.get("call_id") or call.get("toolUseId") or call.get("id")
