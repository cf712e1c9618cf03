"""Patch a library, and undo the patches if its version does not fit them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from agents_devtools._base.wrappers import (
    COROUTINE,
    PLAIN,
    Function,
    disguised,
    drop_own_frame,
    kind_of,
    kinds_within,
)
from agents_devtools._delivery.emitter import Emitter

P = ParamSpec("P")
R = TypeVar("R")


class NotTheLibrary(Exception):
    """The module is the program's own, and only has the library's name."""


def _wrapped(original: Any, wrap: Callable[[Function], Function]) -> Function:
    wrapper = wrap(original)
    if kind_of(wrapper) not in (PLAIN, *kinds_within(original)):
        raise TypeError(f"{original!r} is another kind of function than its hook")
    return disguised(wrapper, original)


class Integration:
    """One library's patches: where they report, and what happens when they do not fit."""

    def __init__(self, name: str, package: str, emitter: Emitter) -> None:
        self.name = name
        self.emitter = emitter
        self.modules: list[str] = []  # the names of the modules that it has patched
        self._package = package
        self._originals: list[tuple[object, str, object]] = []
        self._has_warned = False

    def patch(self, owner: object, name: str, wrap: Callable[[Function], Function]) -> None:
        """Replace a function, method or property that `owner` defines, keeping its kind.

        A plain wrapper fits every kind. Raises AttributeError if there is nothing to replace, and
        TypeError if a call would return another type than before.
        """
        if name not in vars(owner):
            raise AttributeError(f"{getattr(owner, '__name__', owner)} has no {name}")
        original = vars(owner)[name]
        hooked: object
        if isinstance(original, property):
            hooked = original.getter(_wrapped(original.fget, wrap))
        elif isinstance(original, classmethod):
            hooked = classmethod(_wrapped(original.__func__, wrap))
        elif isinstance(original, staticmethod):
            hooked = staticmethod(_wrapped(original.__func__, wrap))
        else:
            # Use `getattr`, because another tool's wrapt wrapper finds `self` only that way.
            hooked = _wrapped(getattr(owner, name), wrap)
        setattr(owner, name, hooked)
        self._originals.append((owner, name, original))

    def before(self, owner: object, name: str, observe: Function) -> None:
        """Have `observe` see the arguments of each call of a function that `owner` defines."""

        def wrap(original: Function) -> Function:
            def call(*args: Any, **kwargs: Any) -> Any:
                try:
                    observe(*args, **kwargs)
                except Exception as error:
                    self.missed(error)
                try:
                    return original(*args, **kwargs)
                except BaseException as error:
                    drop_own_frame(error)
                    raise

            return call

        self.patch(owner, name, wrap)

    def after(self, owner: object, name: str, observe: Function) -> None:
        """Have `observe` see each result of a plain function, and its positional arguments."""
        guarded = self.guard(observe)

        def wrap(original: Function) -> Function:
            def call(*args: Any, **kwargs: Any) -> Any:
                try:
                    result = original(*args, **kwargs)
                except BaseException as error:
                    drop_own_frame(error)
                    raise
                guarded(result, *args)
                return result

            return call

        self.patch(owner, name, wrap)

    def around(
        self, begin: Function, read: Function | None = None, is_async: bool | None = None
    ) -> Callable[[Function], Function]:
        """A wrapper for `patch` that runs each call in a `with` block.

        `begin` takes the call's arguments and returns a context manager that never raises, or None
        to leave the call alone. `read` takes that manager and the result, inside the block. Unless
        `is_async` is given, the wrapper is async if the original is.
        """
        read = read and self.guard(read)

        def wrap(original: Function) -> Function:
            def call(*args: Any, **kwargs: Any) -> Any:
                try:
                    manager = begin(*args, **kwargs)
                except Exception as error:
                    manager = None
                    self.missed(error)
                try:
                    if manager is None:
                        return original(*args, **kwargs)
                    with manager:
                        result = original(*args, **kwargs)
                        if read is not None:
                            read(manager, result)
                        return result
                except BaseException as error:
                    drop_own_frame(error)
                    raise

            async def call_async(*args: Any, **kwargs: Any) -> Any:
                try:
                    manager = begin(*args, **kwargs)
                except Exception as error:
                    manager = None
                    self.missed(error)
                try:
                    if manager is None:
                        return await original(*args, **kwargs)
                    with manager:
                        result = await original(*args, **kwargs)
                        if read is not None:
                            read(manager, result)
                        return result
                except BaseException as error:
                    drop_own_frame(error)
                    raise

            awaits = COROUTINE in kinds_within(original) if is_async is None else is_async
            return call_async if awaits else call

        return wrap

    @contextmanager
    def optional(self, detail: str) -> Iterator[None]:
        """For patches that only add `detail`. If they do not fit, the other patches stay."""
        count = len(self._originals)
        try:
            yield
        except Exception as error:
            self._restore(count)
            self.warn(f"This version does not show {detail}", error)

    def guard(self, function: Callable[P, R]) -> Callable[P, R | None]:
        """Wrap `function` so that an error becomes a warning and never reaches the program."""

        # The annotations are quoted, or Python would evaluate them for each wrapper.
        def guarded(*args: "P.args", **kwargs: "P.kwargs") -> "R | None":
            try:
                return function(*args, **kwargs)
            except Exception as error:
                self.missed(error)
                return None

        return guarded

    def missed(self, error: Exception) -> None:
        """Take an error of our own, in place of the program."""
        self.warn("Some of its work is missing or incomplete", error)

    def warn(self, consequence: str, error: Exception | None = None) -> None:
        """Say, once, that this integration does not fit. Never raises."""
        if self._has_warned:
            return
        self._has_warned = True
        try:
            version = getattr(sys.modules.get(self._package), "__version__", None)
            cause = "" if error is None else f": {self.emitter.describe(error)}"
            payload = {"integration": self.name, "version": version, "reason": consequence + cause}
            self.emitter.report("devtools:integration", payload | {"level": "warn"})
        except Exception:  # the recursion limit was reached
            self.emitter.count_loss()

    def install(self, installer: str, module: ModuleType) -> None:
        self._originals.clear()
        try:
            import_module(f"agents_devtools.{installer}").install(self, module)
            self.modules.append(module.__name__)
        except NotTheLibrary:
            pass
        except Exception as error:
            self._restore(0)
            extent = "Partly turned off" if self.modules else "Turned off"
            self.warn(f"{extent}, because this version does not fit", error)

    def _restore(self, count: int) -> None:
        while len(self._originals) > count:
            setattr(*self._originals.pop())
