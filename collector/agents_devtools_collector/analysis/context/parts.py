"""Split messages and tool lists into parts, each with an estimate of its tokens."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from agents_devtools_collector.conversation.messages import Said, messages_in, said_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text
from agents_devtools_protocol.wire.tools import definitions_in, name_of

_KINDS = {"system": "system", "developer": "system", "assistant": "assistant", "tool": "tool"}
_FILES = ("document", "file", "input_file", "input_audio", "audio", "video")
_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_MESSAGE_TOKENS, _IMAGE_TOKENS, _SMALL_IMAGE_TOKENS = 4, 1_000, 85
_FILE_CHARACTERS_PER_TOKEN = 100
_PREVIEW = 100


class Part(Struct, frozen=True, gc=False):
    """It does not hold its text, only `item`: the short JSON from which to build it again."""

    kind: str
    name: str | None
    characters: int | None
    tokens: float  # before it is scaled to what the provider reported
    digest: int
    preview: str = ""
    item: bytes = b""
    place: int = 0  # among the parts of its item
    is_media: bool = False
    answers: str = ""  # the id of a tool call
    said: Said | None = None


class Content(Struct, gc=False):
    kind: str
    text: str
    name: str | None = None
    media_tokens: int | None = None
    answers: str = ""
    said: Said | None = None


def part_of(content: Content, item: bytes, place: int) -> Part:
    kind, text, media = content.kind, content.text, content.media_tokens
    # A character of Chinese is about a token, and three bytes.
    wide = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return Part(
        kind,
        content.name,
        len(text),
        media or len(text) / 4 + wide / 3 + _MESSAGE_TOKENS,
        hash((kind, content.answers, text)),
        "" if media else " ".join(text[: _PREVIEW * 2].split())[:_PREVIEW],
        item,
        place,
        media is not None,
        content.answers,
        content.said,
    )


def tools_in(item: bytes) -> list[Content]:
    return [
        Content("tools", as_text(_unmarked(one)), name_of(one))
        for one in definitions_in(decode_json(item))
    ]


def contents_of(item: bytes) -> list[Content]:
    """Of one item of a list of messages. There is at least one."""
    found = [content for message in messages_in(item) for content in _contents(message)]
    return found or [Content("user", as_text(decode_json(item)))]


def _contents(message: Object) -> Iterator[Content]:
    kind, given = _KINDS.get(message["role"], "user"), message.get("content")
    texts, media = [as_text(message.get("reasoning"))], []
    for one in as_objects(given) if isinstance(given, list) else [{"text": given}]:
        if found := _media(kind, one):
            media.append(found)
        else:
            texts.append(as_text(one["text"] if "text" in one else _unmarked(one)))
    said = said_in(message) if kind == "assistant" else None
    name = (as_text(message.get("name")) or None) if kind == "tool" else None
    if said and said.calls:
        texts += [f"{call.name}({call.arguments})" for call in said.calls]
        name = ", ".join(dict.fromkeys(call.name for call in said.calls))
        said = said._replace(calls=[call._replace(arguments="") for call in said.calls])
    texts.append(as_text(message.get("hosted_tools")))
    if (text := "\n".join(filter(None, texts))) or not media:
        yield Content(kind, text, name, answers=as_text(message.get("tool_call_id")), said=said)
    yield from media


def _media(kind: str, part: Object) -> Content | None:
    """A provider counts an image by its pixels and a file by its pages, and not by their bytes."""
    if image := as_object(part.get("image_url")):
        tokens = _SMALL_IMAGE_TOKENS if image.get("detail") == "low" else _IMAGE_TOKENS
        return Content(kind, as_text(image.get("url")), "image", tokens)
    if part.get("type") not in _FILES:
        return None
    text = as_text(_unmarked(part))
    is_prose = text.count(" ") * 50 > len(text)
    tokens = max(_IMAGE_TOKENS, len(text) // _FILE_CHARACTERS_PER_TOKEN)
    return Content(kind, text, "file", len(text) // 4 + 1 if is_prose else tokens)


def _unmarked(fields: Object) -> dict[str, Any]:
    """Programs move their cache markers with each call, which changes nothing for the model."""
    return {name: value for name, value in fields.items() if name not in _MARKERS}
