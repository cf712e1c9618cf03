"""What the adapters share for watching: wrap a send, and follow a body's chunks."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from weakref import finalize

from agents_devtools._base.wrappers import COROUTINE, Function, kinds_within, observed
from agents_devtools._http.request import Request
from agents_devtools._patching.integration import Integration

if TYPE_CHECKING:
    from agents_devtools._http.exchange import Attempt

Begin = Callable[..., "Attempt | None"]


# The attempts whose bodies are being read, by the id of what a library reads them from.
followed: dict[int, "Attempt"] = {}


def begin(request: Request) -> "Attempt | None":
    return _load_begin()(request)


@cache
def _load_begin() -> Begin:
    """Most programs that import an HTTP library never call a model, so the rest loads only now."""
    return import_module(f"{__package__}.exchange").begin  # type: ignore[no-any-return]


def follow(attempt: "Attempt", source: object, response: object) -> None:
    """Put `attempt` in `followed` until `response` is freed."""
    followed[id(source)] = attempt
    finalize(response, _forget, id(source), attempt).atexit = False


def _forget(key: int, attempt: "Attempt") -> None:
    if followed.get(key) is attempt:
        del followed[key]
    attempt.end(False)


def watch_sends(
    integration: Integration, owner: type, name: str, begin: Begin, answered: Function
) -> None:
    """Patch a send method. `begin` takes its arguments; `answered` the attempt and response."""
    begin, answered = integration.guard(begin), integration.guard(answered)

    def wrap(original: Function) -> Function:
        def send(*args: Any, **kwargs: Any) -> Any:
            if (attempt := begin(*args, **kwargs)) is None:
                return original(*args, **kwargs)
            with attempt:
                response = original(*args, **kwargs)
            answered(attempt, response)
            return response

        async def send_async(*args: Any, **kwargs: Any) -> Any:
            if (attempt := begin(*args, **kwargs)) is None:
                return await original(*args, **kwargs)
            with attempt:
                response = await original(*args, **kwargs)
            answered(attempt, response)
            return response

        return send_async if COROUTINE in kinds_within(original) else send

    integration.patch(owner, name, wrap)


def teed(attempt: "Attempt", chunks: Any) -> Any:
    """Wrap a sync or async generator of a body's chunks, so that `attempt` sees each one."""
    return observed(chunks, lambda: attempt)
