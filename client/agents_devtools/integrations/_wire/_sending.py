"""What the hooks of the HTTP libraries share: wrap a send, and follow a body's pieces."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self
from weakref import finalize

from agents_devtools._integration import Function, Integration

if TYPE_CHECKING:
    from agents_devtools.integrations._wire._exchange import Attempt

_COROUTINE = 0x80
Begin = Callable[..., "Attempt | None"]


# The attempts whose bodies are being read, by the id of what a library reads them from.
followed: dict[int, "Attempt"] = {}


def begin(method: str, url: str, body: object, header: Callable[[str], Any]) -> "Attempt | None":
    return _first_needed()(method, url, body, header)


@cache
def _first_needed() -> Begin:
    """Most programs that import an HTTP library never call a model, so the rest loads only now."""
    return import_module(f"{__package__}._exchange").begin  # type: ignore[no-any-return]


def follow(attempt: "Attempt", source: object, response: object) -> None:
    """Until `response` is freed."""
    followed[id(source)] = attempt
    finalize(response, _forget, id(source), attempt).atexit = False


def _forget(key: int, attempt: "Attempt") -> None:
    if followed.get(key) is attempt:
        del followed[key]
    attempt.end(False)


def is_coroutine_function(function: Any) -> bool:
    """Beneath other tools' wrappers too, and without the slow import of `inspect`."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return bool(function.__code__.co_flags & _COROUTINE)


def watch_sends(
    integration: Integration, owner: type, name: str, begin: Begin, answered: Function
) -> None:
    """`begin` takes a call's arguments, and `answered` its attempt and the response."""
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

        return send_async if is_coroutine_function(original) else send

    integration.patch(owner, name, wrap)


class Tee:
    """Stands in for either kind of byte iterator. As a class, it leaves their clean-up alone."""

    def __init__(self, attempt: "Attempt", pieces: Any) -> None:
        self._attempt = attempt
        self._pieces = pieces

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_pieces"), name)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        self._attempt.is_reading = True
        try:
            return self._pass_on(next(self._pieces))
        except BaseException as error:
            self._ended_by(error)
            raise

    async def __anext__(self) -> bytes:
        self._attempt.is_reading = True
        try:
            return self._pass_on(await anext(self._pieces))
        except BaseException as error:
            self._ended_by(error)
            raise

    def _pass_on(self, piece: bytes) -> bytes:
        self._attempt.is_reading = False
        self._attempt.feed(piece)
        return piece

    def _ended_by(self, error: BaseException) -> None:
        is_whole = isinstance(error, StopIteration | StopAsyncIteration)
        self._attempt.end(is_whole, None if is_whole else error)
