"""Write the vectors of a reply as short texts, and back again.

Such a text is its form, a colon and URL-safe base64. That has no slash, so no part of it is taken
for a folder. Numbers are little-endian.
"""

import re
import struct
from array import array
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import Any

from msgspec import DecodeError, Raw, json

from agents_devtools_protocol.lenient_json import raw_items, raw_members

# `f32` and `f64` are floats, `d32` are 32-bit floats that came as their shortest decimals, and
# `b64` is what came in base64.
MARK = "$vector."
PACKED = re.compile(rb'"\$vector\.(?:f32|d32|f64|b64):[\w-]*+={0,2}"')

_MARK = MARK.encode()
_SHOWN = re.compile(rb'"\$vector\.\w{3}:[\w-]*+=*(?:"|\Z)')  # a preview may end in one
_NUMBERS = re.compile(rb"\[\s*[-\d]").match
_FRACTION = re.compile(rb"[.eE]").search
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_TO_URL_SAFE, _FROM_URL_SAFE = bytes.maketrans(b"+/", b"-_"), str.maketrans("-_", "+/")
_IN_BASE64 = ("embedding", "base64")
_DEEPEST, _SAMPLE = 6, 16

_floats = json.Decoder(list[float]).decode


def packed(value: Raw, name: str, depth: int = 0) -> Any:
    """The same JSON with its vectors as texts. It is read a vector at a time, so that other
    threads get their turn. Whole numbers are short already, and stay."""
    opener = bytes(memoryview(value)[:1])
    try:
        if _NUMBERS(value):
            return _of_numbers(_floats(value)) if _FRACTION(value) else value
        if opener == b'"' and name in _IN_BASE64:
            text = json.decode(value, type=str).encode()
            is_base64 = not text.translate(None, _ALPHABET)
            return _text(b"b64", text.translate(_TO_URL_SAFE)) if is_base64 else value
        if opener == b"[" and depth < _DEEPEST:
            return [packed(one, name, depth + 1) for one in raw_items(value)]
        if opener == b"{" and depth < _DEEPEST:
            return {key: packed(one, key, depth + 1) for key, one in raw_members(value).items()}
    except DecodeError:
        pass
    return value


def unpacked(value: Any) -> Any:
    """The reverse, for decoded JSON. Raises ValueError if a vector is damaged."""
    if isinstance(value, dict):
        return {key: unpacked(one) for key, one in value.items()}
    if isinstance(value, list):
        return [unpacked(one) for one in value]
    if not (isinstance(value, str) and value.startswith(MARK)):
        return value
    form, _, text = value.removeprefix(MARK).partition(":")
    if not PACKED.fullmatch(json.encode(value)):
        raise ValueError("not a vector")
    if form == "b64":
        return text.translate(_FROM_URL_SAFE)
    data, code, width = urlsafe_b64decode(text), *(("d", 8) if form == "f64" else ("f", 4))
    if len(data) % width:
        raise ValueError("part of a number is missing")
    numbers = struct.unpack(f"<{len(data) // width}{code}", data)
    return _shortest(numbers) if form == "d32" else numbers


def without_vectors(text: bytes) -> bytes:
    """The same JSON text, for a person to read or to search."""
    return _SHOWN.sub('"$vector.…"'.encode(), text) if b"$" in text else text


def _of_numbers(numbers: list[float]) -> Raw:
    """Printing every number would cost the agent ten times as much, so a sample decides."""
    try:
        single = struct.Struct(f"<{len(numbers)}f")
        data = single.pack(*numbers)
        rounded, step = single.unpack(data), len(numbers) // _SAMPLE + 1
        if list(rounded) == numbers:
            return _text(b"f32", urlsafe_b64encode(data))
        sample = [place for place in range(0, len(numbers), step) if numbers[place]]
        if sample and _shortest([rounded[n] for n in sample]) == [numbers[n] for n in sample]:
            return _text(b"d32", urlsafe_b64encode(data))
    except OverflowError:
        pass
    return _text(b"f64", urlsafe_b64encode(struct.pack(f"<{len(numbers)}d", *numbers)))


def _shortest(singles: Sequence[float]) -> list[float]:
    """What a program reads where a provider prints each 32-bit float with the fewest digits."""
    numbers, left = list(singles), list(range(len(singles)))
    for digits in (6, 7, 8, 9):
        printed = (f"%.{digits}g " * len(left)) % tuple([singles[place] for place in left])
        tried = list(map(float, printed.split()))
        for place, number in zip(left, tried, strict=True):
            numbers[place] = number
        left = [n for n, one in zip(left, array("f", tried), strict=True) if one != singles[n]]
    return numbers


def _text(form: bytes, data: bytes) -> Raw:
    return Raw(b'"%b%b:%b"' % (_MARK, form, data))
