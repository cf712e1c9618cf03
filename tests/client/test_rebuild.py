"""What a tool returned or raised, written as data and made again."""

import collections
import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import subprocess
import sys
import traceback
import types
import typing
import urllib.error
import uuid

import httpx
import msgspec
import pydantic
import pytest
import requests

from agents_devtools._values.rebuild import NotRebuilt, rebuilt
from agents_devtools._values.typed import Unwritable, exception_as_data, value_as_data

T = typing.TypeVar("T")
made = []


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    id: int
    kind: typing.ClassVar[str] = "order"

    def __post_init__(self):
        made.append(self)


class Page(pydantic.BaseModel, typing.Generic[T], extra="allow"):
    items: list[T]
    link: pydantic.HttpUrl | None = None


class Row(msgspec.Struct):
    cells: tuple


class Point(typing.NamedTuple):
    x: float


class Text(str):
    __slots__ = ()


class Declined(Exception):
    def __init__(self, order, *, api_key):
        super().__init__(f"Order {order.id} was declined")
        self.order, self.api_key = order, api_key


class Lazy:
    @property
    def __class__(self):
        return __import__("this")


held = types.SimpleNamespace(lazy=Lazy())  # pytest asks a module's own values for their class


def again(data):
    return rebuilt(json.loads(bytes(data)))


def test_a_value_is_equal_and_of_the_same_types_and_no_code_of_its_class_runs():
    @dataclasses.dataclass
    class Local:
        at: datetime.datetime

    values = [
        (1, [2.0, {3}], frozenset("a")),
        {1: "a", "1": "b", (2, 3): None}, {"__type__": "os:system"},
        b"\xff\x00", bytearray("é".encode()), float("-inf"), 10**30,
        Text("a"), Point(1.5), Row((1,)),
        Colour.RED, Order(7), Page[Order](items=[Order(8)], link="https://example.org/", more=1),
        Local(datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)), datetime.date(2026, 3, 1),
        datetime.timedelta(1, 2, 3), decimal.Decimal("4.50"), uuid.uuid4(), pathlib.Path("a/b"),
        collections.OrderedDict(b=1, a=2), collections.Counter("aab"), collections.deque([1]),
        collections.defaultdict(list, a=[1]), types.SimpleNamespace(a=(1,)),
    ]  # fmt: skip
    made.clear()
    copies = again(value_as_data(values))
    assert (copies, list(map(type, copies)), made) == (values, list(map(type, values)), [])
    assert repr(copies[12]) == repr(values[12])
    assert copies[12].model_dump_json(exclude_unset=True) == values[12].model_dump_json(
        exclude_unset=True
    )
    done = subprocess.CompletedProcess(["ls"], 1, b"a", "b")
    assert repr(again(value_as_data(done))) == repr(done)


def test_what_may_hold_a_key_or_is_no_data_is_not_written():
    @dataclasses.dataclass
    class Account:
        password: str = dataclasses.field(repr=False)

    (loop := []).append(loop)
    for value, why in [
        (Account("hunter2"), "whose password is private"),
        ({"a": pydantic.SecretStr("hunter2")}, "holds a SecretStr"),
        (iter([]), "holds a list_iterator"),
        (loop, "holds itself"),
        (["a" * 1_000_000] * 9, "too large"),
    ]:
        with pytest.raises(Unwritable, match=why):
            value_as_data(value)


def failures():
    request = httpx.Request("GET", "https://shop.test/a?key=hunter2", headers={"X-Key": "hunter2"})
    response = httpx.Response(503, json={"why": "down"}, request=request)
    yield httpx.HTTPStatusError("It is down", request=request, response=response)
    (theirs := requests.Response()).status_code, theirs.url = 429, str(request.url)
    yield requests.HTTPError("Too many", response=theirs)
    yield urllib.error.HTTPError(str(request.url), 404, "Not Found", {}, None)
    yield FileNotFoundError(2, "No such file", "a.txt")
    yield KeyError("a")
    yield ConnectionError(object(), "refused")
    yield json.JSONDecodeError("Expecting value", "{", 1)
    yield subprocess.CalledProcessError(2, ["make"], b"no")
    yield ExceptionGroup("Two", [ValueError(1), TypeError(2)])
    yield Declined(Order(7), api_key="hunter2")


def test_an_exception_has_its_class_its_parts_and_its_traceback_but_no_key():
    def fail(error):
        try:
            {}["a"] + 1
        except KeyError:
            raise error from None if error.args == ("a",) else sys.exception()

    copies = []
    for error in failures():
        with pytest.raises(type(error)):
            fail(error)
        data = exception_as_data(error)
        assert b"hunter2" not in bytes(data)
        copies.append(copy := again(data))
        assert (type(copy), str(copy)) == (type(error), str(error))
        assert traceback.format_exception(copy) == traceback.format_exception(error)
    assert (copies[0].response.json(), copies[0].request.url.path) == ({"why": "down"}, "/a")
    assert (copies[1].response.status_code, copies[2].code, copies[3].errno) == (429, 404, 2)
    assert copies[-1].order == Order(7)


@pytest.mark.parametrize(
    "data",
    [
        {"__type__": "this:Anything", "fields": {}},
        {"__type__": f"{__name__}:held.lazy.Anything", "fields": {}},
        {"__type__": "subprocess:Popen", "fields": {}},
        {"__type__": "subprocess:Popen", "items": ["true"]},
        {"__type__": "os:system", "text": "true"},
        {"__type__": "builtins:type", "items": []},
        {"__type__": "zipfile:ZipFile", "text": "a.zip"},
        {"__type__": "threading:Thread", "fields": {}},
        {"__type__": "os:system", "bases": [], "text": "true", "fields": {}, "stack": []},
    ],
)
def test_a_strangers_data_names_only_loaded_classes_of_data(data):
    with pytest.raises(NotRebuilt):
        rebuilt(data)
    assert "this" not in sys.modules


def test_an_exception_of_a_module_that_only_the_tool_imports_is_one_of_its_loaded_base():
    frame = ["this", "f", 0, 1, 1, 0, 1]
    data = {"__type__": "this:Gone", "bases": ["builtins:OSError"], "text": "No", "fields": {}}
    error = rebuilt(data | {"stack": [frame]})
    assert isinstance(error, OSError)
    assert traceback.format_exception(error) == ["this.Gone: No\n"]
    assert "this" not in sys.modules
