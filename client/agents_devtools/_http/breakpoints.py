"""The patches of `--break`, beside those with which a re-run takes calls to the relay."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from agents_devtools._base.wrappers import Function, drop_own_frame
from agents_devtools._delivery.emitter import OFF
from agents_devtools._http import relay, signing
from agents_devtools._http.request import is_decided
from agents_devtools._patching.imports import when_imported
from agents_devtools._patching.integration import Integration


def install() -> None:
    for name, watch in {
        "botocore.endpoint": signing.watch_botocore,
        "anthropic": signing.watch_anthropic,
        "httpx": _watch_httpx,
        "httpx2": _watch_httpx,
        "aiohttp": _watch_aiohttp,
    }.items():
        when_imported(name, partial(_try, watch))


def _try(watch: Callable[[Integration, ModuleType], None], module: ModuleType) -> None:
    """Without these the page still says what it cannot do."""
    with suppress(Exception):
        watch(Integration("breakpoints", "", OFF), module)


def _watch_httpx(integration: Integration, httpx: ModuleType) -> None:
    integration.patch(httpx.AsyncClient, "send", _then_holding_tools)
    integration.patch(httpx.Response, "aclose", _then_holding_tools)


def _watch_aiohttp(integration: Integration, aiohttp: ModuleType) -> None:
    for name in ("read", "__aexit__"):
        integration.patch(aiohttp.ClientResponse, name, _then_holding_tools)
    for name in ("readuntil", "readany"):
        at_its_end = partial(_then_holding_tools, is_over=aiohttp.StreamReader.at_eof)
        integration.patch(aiohttp.StreamReader, name, at_its_end)


def _then_holding_tools(original: Function, is_over: Function = bool) -> Function:
    """The end of a reply is the last place where a plain function's turn can be awaited."""

    async def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = await original(*args, **kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise
        is_leaving = not isinstance(sys.exception(), Exception | GeneratorExit | None)
        if is_over(args[0]) and not (is_decided.get() or is_leaving):
            await relay.tools.hold_ahead()
        return result

    return call
