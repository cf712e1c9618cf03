"""Print how a hooked process differs from an unhooked one, in its functions and their results.

The libraries are imported once, and each process is a fork of this one.
"""

import asyncio
import gc
import inspect
import json
import logging
import os
import sys
import tempfile
import traceback
import warnings
from types import ModuleType

import anyio._backends._asyncio  # noqa: F401 - or it would be loaded after the comparison

from agents_devtools import devtools
from agents_devtools._delivery.emitter import OFF
from agents_devtools._http import relay
from agents_devtools._patching.integration import Integration
from tests.client.integrations import uses


def signature(function):
    try:
        return inspect.signature(function)
    except ValueError:  # some functions of C have none
        return None


QUESTIONS = (
    inspect.isfunction, inspect.ismethod, inspect.iscoroutinefunction, asyncio.iscoroutinefunction,
    inspect.isgeneratorfunction, inspect.isasyncgenfunction, signature,
)  # fmt: skip
NAMES = ("__name__", "__qualname__", "__module__", "__doc__", "__isabstractmethod__")


def namespaces():
    """Every module and class that is not ours, with a copy of what it holds."""
    found = [one for one in sys.modules.values() if type(one) is ModuleType]
    classes, waiting = {}, [object]
    while waiting:
        if id(one := waiting.pop()) not in classes:
            classes[id(one)] = one
            waiting += type.__subclasses__(one)
    named = [(one.__name__, one) for one in found]
    named += [(f"{one.__module__}.{one.__qualname__}", one) for one in classes.values()]
    return [(name, one, dict(vars(one))) for name, one in named if "agents_devtools" not in name]


def patched():
    """Each function, method or property that is no longer what it was, by its place in BEFORE."""
    return [
        (place, name)
        for place, (_, owner, before) in enumerate(BEFORE)
        for name, value in list(vars(owner).items())
        if value is not before.get(name) and (callable(value) or hasattr(type(value), "__get__"))
    ]


def kind(owner, name):
    held = inspect.getattr_static(owner, name)
    function = held.fget if isinstance(held, property) else getattr(owner, name)
    answers = [str(question(function)) for question in QUESTIONS]
    answers += [str(getattr(function, one, None)) for one in NAMES]
    return [held.__class__.__name__, *answers]


def driven(places):
    """What each use describes and warns of, and the types that each patched function returns."""
    returned, told = {}, {}

    def spy_on(label):
        def wrap(original):
            def call(*args, **kwargs):
                types = returned.setdefault(label, set())
                result = original(*args, **kwargs)
                types.add(uses.type_of(result))
                return result

            return call

        return wrap

    for place, name in places:
        label, owner, before = BEFORE[place]
        if name in before:
            Integration("spy", "", OFF).patch(owner, name, spy_on(f"{label}.{name}"))
    for use in uses.USES:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sys.unraisablehook = lambda one: warnings.warn(repr(one.exc_type), stacklevel=1)
            is_async = inspect.isasyncgenfunction(use)
            seen = asyncio.run(uses.listed(use())) if is_async else list(use())
            gc.collect()
        said = (f"{one.category.__name__}: {str(one.message).partition('<')[0]}" for one in caught)
        told[use.__name__] = {"seen": seen, "warnings": sorted(said)}
    return {"uses": told, "returned": {label: sorted(types) for label, types in returned.items()}}


def kinds(places):
    return {f"{BEFORE[at][0]}.{name}": kind(BEFORE[at][1], name) for at, name in places}


def in_a_fork(work):
    with tempfile.TemporaryFile("w+") as result:
        if not (child := os.fork()):
            try:
                json.dump(work(), result)
                result.flush()
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.waitpid(child, 0)
        result.seek(0)
        return json.load(result)


def hooked():
    hook = devtools(name=sys.argv[1])
    places = patched()
    result = {"places": places, "kinds": kinds(places)} | driven(places)
    assert hook.flush(30)
    return result


def relayed(with_hook):
    relay.point_at(uses.ORIGIN)  # no call is made, so any address of ours will do
    if with_hook:
        devtools(name=sys.argv[1])
    return {"places": (places := patched()), "kinds": kinds(places)}


logging.disable(logging.WARNING)
BEFORE = namespaces()
gc.freeze()  # or each collection would walk all the libraries
results = {
    "hooked": in_a_fork(hooked),
    "relayed": in_a_fork(lambda: relayed(False)),
    "relayed and hooked": in_a_fork(lambda: relayed(True)),
}
every_place = {tuple(place) for result in results.values() for place in result["places"]}
results["unhooked"] = {"kinds": kinds(every_place)}
results["unhooked"] |= in_a_fork(lambda: driven(results["hooked"]["places"]))
json.dump(results, sys.stdout)
