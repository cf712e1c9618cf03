"""`Integration.patch` and `trace` keep the kind of whatever they are given."""

import asyncio
import copy
import functools
import gc
import inspect
import os
import pickle
import types
import weakref
from unittest import mock

import pytest
import wrapt

from agents_devtools._delivery.emitter import OFF
from agents_devtools._patching.integration import Integration

QUESTIONS = (
    inspect.isfunction, inspect.iscoroutinefunction, asyncio.iscoroutinefunction,
    inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.signature,
    lambda function: getattr(function, "__qualname__", None),
)  # fmt: skip


def kind(function):
    return [question(function) for question in QUESTIONS]


def plain(one, two=2):
    return [one, two]


async def coroutine(one, two=2):
    return [one, two]


def generator(one, two=2):
    yield [one, two]


async def async_generator(one, two=2):
    yield [one, two]


@functools.wraps(coroutine)
def decorated(*args):
    return coroutine(*args)


async def value_of(result):
    if inspect.isasyncgen(result):
        return [one async for one in result]
    return await result if inspect.iscoroutine(result) else list(result)


def awaiting(original):
    async def call(*args):
        return await original(*args)

    return call


@pytest.mark.parametrize("binding", [lambda one: one, staticmethod, classmethod])
@pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator, decorated])
async def test_a_hook_fits_every_kind_of_method(function, binding):
    owner, seen = type("Owner", (), {"work": binding(function)}), []
    instance, held = owner(), vars(owner)["work"].__class__

    async def behaviour():
        result = instance.work(1)
        return kind(owner.work), kind(instance.work), type(result), await value_of(result)

    unhooked = await behaviour()
    Integration("test", "", OFF).before(owner, "work", lambda *args: seen.append(args[-1]))
    Integration("test", "", OFF).after(owner, "work", lambda _, *args: seen.append(-args[-1]))
    assert await behaviour() == unhooked
    assert isinstance(vars(owner)["work"], held)
    assert seen == [1, -1]
    with pytest.raises(TypeError):
        instance.work(1, 2, 3)


async def test_a_wrapper_that_would_return_another_type_is_refused():
    owner = type("Owner", (), {"plain": plain, "generator": generator, "decorated": decorated})
    patch = Integration("test", "", OFF).patch
    for name in ("plain", "generator"):
        with pytest.raises(TypeError, match="another kind"):
            patch(owner, name, awaiting)
    assert (owner.plain, owner.generator) == (plain, generator)
    patch(owner, "decorated", awaiting)
    assert kind(owner.decorated) == kind(decorated)
    assert await owner.decorated(1) == [1, 2]


def test_what_another_tool_has_put_there_gets_the_same_arguments():
    owner = type("Owner", (), {"wrapped": plain, "mocked": mock.Mock(), "size": property(id)})
    wrapt.wrap_function_wrapper(owner, "wrapped", lambda _, self, args, kwargs: (self, args))
    for name in ("wrapped", "mocked", "size"):
        Integration("test", "", OFF).before(owner, name, lambda *_: None)
    instance = owner()
    assert (instance.wrapped(1), instance.size) == ((instance, (1,)), id(instance))
    instance.mocked(1)
    owner.mocked.assert_called_once_with(1)


def test_a_hooked_builtin_still_does_not_bind_and_can_be_pickled():
    module = types.SimpleNamespace(getpid=os.getpid)
    Integration("test", "", OFF).before(module, "getpid", lambda: None)
    assert kind(module.getpid) == kind(os.getpid)
    assert type("Owner", (), {"pid": module.getpid})().pid() == os.getpid()
    assert pickle.loads(pickle.dumps(module.getpid)) is os.getpid


@pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator, decorated])
async def test_a_traced_function_keeps_its_kind(watched, function):
    traced = watched.hook.trace(function)
    assert kind(traced) == kind(function)
    results = traced(1), function(1)
    assert type(results[0]) is type(results[1])
    assert await value_of(results[0]) == await value_of(results[1])
    assert watched.rows("status") == [["ok"]]


async def test_other_things_that_are_traced_stay_what_they_were(watched):
    class Search:
        calls = 0

        def __call__(self, query):
            self.calls += 1

    @types.coroutine
    def pause():
        yield

    @wrapt.decorator
    def listing(wrapped, instance, args, kwargs):
        return list(wrapped(*args, **kwargs))

    trace = watched.hook.trace()

    class Shop:
        search = trace(Search())
        price = trace(functools.cache(plain))
        size = trace(property(lambda _: 3))

    shop = Shop()
    shop.search("tea")
    assert (shop.search.calls, isinstance(shop.search, Search)) == (1, True)
    assert shop.price() == shop.price() == [shop, 2]
    assert (Shop.price.cache_info().hits, shop.size) == (1, 3)
    assert copy.deepcopy(Shop.price) is Shop.price
    await trace(pause)()
    assert trace(listing(generator))(1) == [[1, 2]]
    assert list(trace(functools.partial(generator, 1))()) == [[1, 2]]
    names = ["Search", "plain", "plain", "pause", "generator", "partial"]
    assert [name.rpartition(".")[2] for (name,) in watched.rows("name")] == names


def test_what_is_thrown_into_a_traced_generator_is_freed_at_once(watched):
    class Thrown(Exception):
        pass

    next(items := watched.hook.trace(generator)(1))
    gc.disable()
    try:
        items.throw(Thrown())
    except Thrown as error:
        thrown = weakref.ref(error)
    finally:
        gc.enable()
    assert thrown() is None
