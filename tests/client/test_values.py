import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import threading
import uuid

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_devtools._values.encoding import freeze, freeze_content
from agents_devtools._values.walk import CUT
from agents_devtools_protocol import limits
from tests.support import strict_json


def frozen(value):
    return strict_json(bytes(freeze(value)).decode())


def test_no_code_of_a_value_runs(watched):
    ran = []
    lock = threading.Lock()

    class Locked(collections.abc.Sequence):
        def __len__(self):
            ran.append("len")
            return 1

        def __getitem__(self, index):
            with lock:
                raise IndexError

    class Nosy:
        def __repr__(self):
            watched.hook.emit("from:repr")
            return "nosy"

        def __getattribute__(self, name):
            ran.append(name)

    class Lazy(dict):
        def items(self):
            ran.append("items")

    numbers = (n for n in range(3))
    with lock:
        watched.hook.emit("x", {"g": numbers, "s": Locked(), "r": Nosy(), "d": Lazy(a=1)})
    assert watched.payloads() == [
        {"g": "<generator>", "s": "<Locked>", "r": "<Nosy>", "d": {"a": 1}}
    ]
    assert ran == []
    assert list(numbers) == [0, 1, 2]


def test_a_list_that_doubles_forty_times_is_cut():
    value = ["leaf"]
    for _ in range(40):
        value = [value, value]
    encoded = bytes(freeze(value)).decode()
    assert CUT in encoded
    assert len(encoded) < limits.VALUE_ITEMS * 50


def test_odd_values_cost_nothing_but_themselves(watched):
    odd = {
        "price": decimal.Decimal("1.10"),
        "id": uuid.UUID(int=1),
        "nan": float("nan"),
        7: "integer key",
        "7": "string key",
        "half": "a\ud83d",
        "big": [2**60 + 1, 2**70],
    }
    for payload in ({"n": 1}, odd, {"n": 3}):
        watched.hook.emit("x", payload)
    assert watched.payloads() == [
        {"n": 1},
        {
            "price": "1.10",
            "id": "00000000-0000-0000-0000-000000000001",
            "nan": "NaN",
            "7": "integer key",
            "7#4": "string key",
            "half": "a\ufffd",
            "big": [2**60 + 1, 2**70],
        },
        {"n": 3},
    ]


def test_records_and_standard_types_are_read():
    @dataclasses.dataclass(slots=True)
    class Order:
        id: int
        secret: str = dataclasses.field(repr=False)

    class Line(msgspec.Struct):
        sku: str

    class Colour(enum.Enum):
        RED = "red"

    point = collections.namedtuple("Point", "x y")(1, 2)
    values = [Order(1, "s"), Line("a"), point, Colour.RED, {3}, b"abc", KeyError("k")]
    values += [datetime.date(2026, 1, 2), pathlib.PurePosixPath("/a"), 10**5000]
    assert frozen(values) == [
        *({"id": 1}, {"sku": "a"}, {"x": 1, "y": 2}, "red", [3], "<3 bytes>", "KeyError: k"),
        *("2026-01-02", "/a", "<int of 16610 bits>"),
    ]


def test_a_cycle_is_marked_and_a_repeat_is_not():
    shared = {"a": 1}
    value = {"one": shared, "two": shared}
    value["self"] = value
    assert frozen(value) == {"one": shared, "two": shared, "self": "<cycle>"}


def test_a_value_is_copied_at_the_call(watched):
    payload = {"items": [1]}
    watched.hook.emit("x", payload)
    payload["items"].append(2)
    assert watched.payloads() == [{"items": [1]}]


def test_an_image_fits_and_a_larger_text_is_cut(watched):
    watched.hook.emit("x", {"image": "a" * 4_000_000})
    watched.hook.emit("x", {"text": "한" * 9_000_000, "id": "kept"})
    image, text = watched.payloads()
    assert len(image["image"]) == 4_000_000
    assert text["text"].endswith(CUT)
    assert text["id"] == "kept"


def test_an_attribute_with_a_huge_name_is_cut_and_its_span_kept(watched):
    with watched.hook.span("s", **{"n" * 9_000_000: 1, "self": 2}):
        pass
    start, _ = watched.payloads()
    [name, other] = start["attributes"]
    assert (name.endswith(CUT), other) == (True, "self")


ANY_TEXT = st.text(st.characters(exclude_categories=()))
ANY_SCALAR = st.one_of(
    st.none(), st.integers(), st.floats(), ANY_TEXT, st.binary(), st.uuids(), st.datetimes(),
    st.complex_numbers(), st.fractions(), st.timedeltas(), st.builds(object), st.just(type),
)  # fmt: skip
ANY_VALUE = st.recursive(
    ANY_SCALAR,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(ANY_SCALAR, inner),
)


@given(ANY_VALUE)
@settings(derandomize=True, deadline=None, max_examples=300)
@pytest.mark.slow
def test_any_value_becomes_strict_json(value):
    assert frozen(value) != "<unreadable>"
    msgspec.json.decode(freeze(value))


@pytest.mark.parametrize(
    "large",
    [list(range(20_000)), {n: n for n in range(20_000)}, "a" * 7_000_000, [[1] * 20_000] * 99],
    ids=["list", "mapping", "text", "lists"],
)
def test_a_large_field_does_not_cost_its_siblings(large):
    small = {"error": "partial " * 500, "rows": [{"id": n} for n in range(10)]}
    copied = frozen({"first": large, "second": {"inner": large, "kept": 1}} | small)
    assert (copied | small, copied["second"]["kept"]) == (copied, 1)
    assert CUT in str(copied["first"])


@pytest.mark.slow
@pytest.mark.parametrize("in_state", [False, True])
def test_a_history_past_the_limit_loses_its_middle(in_state):
    messages = [{"role": "user", "content": str(n)} for n in range(limits.HISTORY_ITEMS // 2)]
    kept = msgspec.json.decode(freeze_content({"messages": messages} if in_state else messages))
    first, second, mark, *rest = kept["messages"] if in_state else kept
    assert [first, second, *rest] == messages[:2] + messages[-len(rest) :]
    assert mark["content"] == f"{CUT} {len(messages) - len(rest) - 2:,} messages are left out"
    assert len(rest) > 50_000
