"""A message, read once, with the digests by which it is compared."""

import re
from typing import Any

from msgspec import DecodeError, Raw, Struct, json
from msgspec.structs import astuple
from xxhash import xxh3_64_intdigest as digest

from agents_devtools_protocol.conversation import read_messages, read_reply, text_in
from agents_devtools_protocol.lenient_json import decode_json
from agents_devtools_protocol.values import Object, as_object, as_objects, as_text, parsed
from agents_devtools_protocol.wire.history import is_reference
from agents_devtools_protocol.wire.tools import definitions_in, name_of

__all__ = ["digest"]

# Programs move these with each call, which changes nothing for the model.
CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
EXCERPT_START, EXCERPT_END = 160, 48  # characters

ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system"}
_ONLY_TEXT = frozenset({"role", "content", "tool_call_id"})
_FILES = ("document", "file", "input_file", "input_audio", "audio", "video")
_MESSAGE_TOKENS, _IMAGE_TOKENS, _SMALL_IMAGE_TOKENS = 4, 1_000, 85
_FILE_CHARACTERS_PER_TOKEN = 100
_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_THOUGHT = re.compile(r"<think>.*?</think>", re.DOTALL)
_QUOTED_ID = re.compile(r"""\bid['"]?: ['"]?([\w-]{8,})""")
# How a loop that has no tool calls of a provider's hands over a result, or says what became of an
# edit or a reply. A person may paste a traceback too, so only a program's own wording counts.
_OBSERVATION = re.compile(
    r"""\s*(?:(?i:call\ id:|observations?:|<tool_res|tool\ (?:result|output)[^\n:?]{0,60}[:\n])
    | <returncode> | (?:Format|Tool\ call)\ error: | Please\ always\ provide\ EXACTLY\ ONE
    | Validation\ Error\ found: | Your\ (?:last\ |previous\ )?(?:reply|response|answer|output)
      \ (?:(?:was|is)\ (?:not\ |in)valid\ JSON|could\ not\ be\ parsed)
    | \#\ \d+\ SEARCH/REPLACE\ blocks?\ failed | UnifiedDiffNo\w+:
    | No\ filename\ provided\ before | \#\ Fix\ any\ errors\ below
    | I\ ran\ this\ command:\n\n(?s:.{1,2000}?)\n\nAnd\ got\ this\ output:
    | I\ added\ these\ files\ to\ the\ chat:)""",
    re.VERBOSE,
).match
# A reply that could not be parsed is sent back, with a mark beneath the line at fault.
_PARSE_ERRORS = ("\n^^^ Expected `", "\n^^^ Bad/missing filename")


class ToolCall(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: str


class Message(Struct, frozen=True, eq=False, gc=False):
    """A message without its text. An image or file in it is a further message, since it is billed
    and dropped apart. A tool definition is one too, with the role `tools`.

    The digests are the same in every process. Each ignores more than the one before it.
    """

    role: str
    exact: int  # of the JSON that was sent
    seen: int  # of what the model sees: without cache markers, and in any provider's format
    loose: int  # also without ids and reasoning, and without what programs tidy in a reply
    tokens: float  # an estimate, before it is scaled to what the provider reported
    characters: int | None = None
    excerpt: str = ""  # the start and end of its text
    name: str | None = None  # the tool that it defines, calls or answers; or `image` or `file`
    ids: tuple[str, ...] = ()  # of the tool calls that it makes, quotes or answers
    tools: tuple[str, ...] = ()  # the names of the tools that it calls
    is_result: bool = False
    is_media: bool = False
    is_reference: bool = False  # some of it is only named, and the provider adds that
    item: bytes = b""  # for a stored message, the short JSON from which to build it again
    place: int = 0  # among the messages of its item

    @property
    def preview(self) -> str:
        return " ".join(self.excerpt[:EXCERPT_START].split())[:100]


class Content(Struct, gc=False):
    """The whole text of a `Message`, and the object in which it stands."""

    role: str
    text: str
    holder: Object
    name: str | None = None
    media_tokens: int | None = None
    calls: tuple[ToolCall, ...] = ()


def message_of(content: Content, exact: int = 0, item: bytes = b"", place: int = 0) -> Message:
    role, text, holder, name, media, calls = astuple(content)
    encoded = f"{role}:{text}".encode(errors="replace")
    seen = loose = digest(encoded)
    ids: tuple[str, ...] = ()
    given = holder.get("content")
    if calls:
        ids = tuple([call.id for call in calls])
        loose = digest(json.encode([(one.name, canonical(one.arguments)) for one in calls]))
    elif role == "assistant" and not media:
        words = (given if isinstance(given, str) else text_in(holder))[:20_000]
        words = _THOUGHT.sub("", words) if "<" in words else words
        # Some frameworks write a tool call back into the history as text.
        ids = tuple(_QUOTED_ID.findall(words, 0, 2_000)) if "id" in words[:2_000] else ()
        loose = digest(_without_spaces(words))
    elif not media and "tool_call_id" in holder and (call_id := as_text(holder["tool_call_id"])):
        ids = (call_id,)
    # A character of Chinese is about a token, and three bytes.
    wide = len(encoded) - len(role) - 1 - len(text)
    is_long = len(text) > EXCERPT_START + EXCERPT_END
    return Message(
        role,
        exact,
        digest(json.encode(ids), seen) if ids else seen,
        loose,
        media or len(text) / 4 + wide / 3 + _MESSAGE_TOKENS,
        len(text),
        "" if media else text[:EXCERPT_START] + text[-EXCERPT_END:] if is_long else text,
        name,
        ids,
        tuple([call.name for call in calls]) if calls else (),
        role == "tool" or (role == "user" and _is_observation(text)),
        media is not None,
        role == "assistant" and isinstance(given, list) and any(map(is_reference, given)),
        item,
        place,
    )


def contents_of(item: bytes | Raw) -> list[Content]:
    """Read an item of a history: the JSON of one or more messages. It gives at least one."""
    found: list[Content] = []
    try:
        values = decode_json(b"[%b]" % item)
        for one in values:
            if type(one) is not dict:
                continue
            if _is_plain(one):
                found += _contents_in(one)
            elif one.get("role") == "function":
                found += _contents_in(one | {"role": "tool"})
            else:
                for message in read_messages([one]):
                    found += _contents_in(message)
    except (DecodeError, RecursionError):
        return [Content("user", bytes(item).decode(errors="replace"), {})]
    return found or [Content("user", as_text(values[0]), {})]


def definitions_of(item: bytes) -> list[Content]:
    """Read an item of a list of tools."""
    definitions = definitions_in(decode_json(item))
    return [Content("tools", as_text(unmarked(one)), {}, name_of(one)) for one in definitions]


def reply_in(output: bytes | Raw) -> Content | None:
    """The model's message in the output of a call."""
    value = decode_json(output)
    if "choices" in as_object(value) and (choices := as_objects(value["choices"])):
        value = choices[0].get("message")  # of a whole response
    is_plain = type(value) is dict and value.get("role") == "assistant" and _is_plain(value)
    message = value if is_plain else read_reply(value)
    return _contents_in(message)[0] if message else None


def _contents_in(message: Object) -> list[Content]:
    role, given = ROLES.get(message["role"], "user"), message.get("content")
    if isinstance(given, str) and _ONLY_TEXT.issuperset(message):
        return [Content(role, given, message)]
    texts, media = [as_text(message["reasoning"])] if "reasoning" in message else [], []
    if given is not None and not isinstance(given, list):
        texts.append(as_text(given))
    for part in as_objects(given):
        if "text" in part:
            texts.append(as_text(part["text"]))
        elif found := _media(part):
            media.append(Content(role, found[0], message, *found[1:]))
        elif rest := unmarked(part):
            texts.append(as_text(rest))
    name = (as_text(message.get("name")) or None) if role == "tool" else None
    if calls := tool_calls_in(message):
        texts += [f"{call.name}({call.arguments})" for call in calls]
        name = ", ".join(dict.fromkeys([call.name for call in calls]))
    texts.append(as_text(message.get("hosted_tools")))
    if (text := "\n".join(filter(None, texts))) or not media or role == "tool":
        return [Content(role, text, message, name, None, calls), *media]
    return media


def canonical(arguments: Any) -> bytes:
    return json.encode(parsed(arguments) or {}, order="sorted")


def unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: one for key, one in value.items() if key not in CACHE_MARKERS}
    return list(map(unmarked, value)) if isinstance(value, list) else value


def _without_spaces(text: str) -> bytes:
    """Its first 5,000 other characters."""
    if text.isascii():  # then no list of words is needed
        return text.encode().translate(None, _SPACES)[:5_000]
    return "".join(text.split())[:5_000].encode(errors="replace")


def _is_observation(text: str) -> bool:
    return bool(_OBSERVATION(text)) or ("^" in text and any(map(text.__contains__, _PARSE_ERRORS)))


def _is_plain(message: Object) -> bool:
    """Whether it has our one shape already."""
    has_parts = "parts" in message or isinstance(message.get("content"), list)
    return not has_parts and message.get("role") in ("assistant", "user", "tool", "system")


def tool_calls_in(message: Object) -> tuple[ToolCall, ...]:
    if message["role"] != "assistant":
        return ()
    calls = []
    for call in as_objects(message.get("tool_calls") or [message.get("function_call")]):
        inner = as_object(call.get("function") or call.get("custom")) or call
        arguments = as_text(inner.get("arguments", inner.get("input", inner.get("args"))))
        calls.append(ToolCall(as_text(call.get("id")), as_text(inner.get("name")), arguments))
    return tuple(calls)


def _media(part: Object) -> tuple[str, str, int] | None:
    """Its text, name and tokens. A provider counts pixels and pages, and not bytes."""
    if image := as_object(part.get("image_url")):
        tokens = _SMALL_IMAGE_TOKENS if image.get("detail") == "low" else _IMAGE_TOKENS
        return as_text(image.get("url")), "image", tokens
    if part.get("type") not in _FILES:
        return None
    text = as_text(unmarked(part))
    is_prose = text.count(" ") * 50 > len(text)
    tokens = max(_IMAGE_TOKENS, len(text) // _FILE_CHARACTERS_PER_TOKEN)
    return text, "file", len(text) // 4 + 1 if is_prose else tokens
