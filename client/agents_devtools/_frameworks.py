"""Which frameworks are hooked, and for which hook. The hooks are in `integrations/`."""

import sys
from collections.abc import Callable, Iterable
from functools import partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from agents_devtools._imports import when_imported
from agents_devtools._outlet import Outlet
from agents_devtools._values import text

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]


class Integration:
    """One library's hooks: where they report, and what happens when they do not fit."""

    def __init__(self, name: str, package: str, outlet: Outlet) -> None:
        self.name = name
        self.outlet = outlet
        self.is_installed = False
        self._package = package
        self._originals: list[tuple[object, str, object]] = []
        self._has_warned = False

    def patch(self, owner: object, name: str, wrap: Callable[[Function], Function]) -> None:
        """Replace a function that `owner` defines. Raises AttributeError if there is none."""
        if name not in vars(owner):
            raise AttributeError(f"{getattr(owner, '__name__', owner)} has no {name}")
        original = vars(owner)[name]
        is_classmethod = isinstance(original, classmethod)
        function = original.__func__ if is_classmethod else original
        wrapper = wraps(function)(wrap(function))
        setattr(owner, name, classmethod(wrapper) if is_classmethod else wrapper)
        self._originals.append((owner, name, original))

    def before(self, owner: object, name: str, observe: Function) -> None:
        """Have `observe` see the arguments of each call of a function that `owner` defines."""
        guarded = self.guard(observe)

        def wrap(original: Function) -> Function:
            def call(*args: Any, **kwargs: Any) -> Any:
                guarded(*args, **kwargs)
                return original(*args, **kwargs)

            return call

        self.patch(owner, name, wrap)

    def after(self, owner: object, name: str, observe: Callable[[Any], object]) -> None:
        """Have `observe` see each result of a plain function that `owner` defines."""
        guarded = self.guard(observe)

        def wrap(original: Function) -> Function:
            def call(*args: Any, **kwargs: Any) -> Any:
                result = original(*args, **kwargs)
                guarded(result)
                return result

            return call

        self.patch(owner, name, wrap)

    def guard(self, function: Callable[P, R]) -> Callable[P, R | None]:
        """Make a function that reads the library's objects safe to call from the host."""

        def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                self.warn("Some of its work is missing or incomplete", error)
                return None

        return guarded

    def warn(self, consequence: str, error: Exception | None = None) -> None:
        """Say, once, that this integration does not fit. Never raises."""
        if self._has_warned:
            return
        self._has_warned = True
        try:
            version = getattr(sys.modules.get(self._package), "__version__", None)
            cause = "" if error is None else f": {self.outlet.describe(error)}"
            payload = {"integration": self.name, "version": version, "reason": consequence + cause}
            self.outlet.report("devtools:integration", payload | {"level": "warn"})
        except Exception:  # out of stack
            self.outlet.count_loss()

    def install(self, installer: str, module: ModuleType) -> None:
        self._originals.clear()
        try:
            import_module(f"agents_devtools.integrations.{installer}").install(self, module)
            self.is_installed = True
        except Exception as error:
            while self._originals:
                setattr(*self._originals.pop())
            extent = "Partly turned off" if self.is_installed else "Turned off"
            self.warn(f"{extent}, because this version does not fit", error)


# For each name: the package that tells its version, and the file to run for each of its modules.
_FRAMEWORKS = {
    "openai": ("openai", {"openai": "_openai"}),
    "anthropic": ("anthropic", {"anthropic": "_anthropic"}),
    "openai-agents": ("agents", {"agents": "_openai_agents"}),
    "langchain": (
        "langchain_core",
        {"langchain_core.tracers.context": "_langchain", "langgraph.callbacks": "_langgraph"},
    ),
    "pydantic-ai": ("pydantic_ai", {"pydantic_ai": "_pydantic_ai"}),
    "opentelemetry": ("opentelemetry.sdk.version", {"opentelemetry.sdk.trace": "_opentelemetry"}),
}

_chosen: dict[str, Integration] = {}
_keeps_content = True


def hook_frameworks(outlet: Outlet, choice: bool | Iterable[str] | None) -> None:
    """Have the chosen frameworks report to `outlet` from now on. Never raises."""
    global _keeps_content
    if not outlet.keeps_content:
        _keeps_content = False  # for good: a later hook, perhaps a library's, must not undo it
    try:
        if choice is None or isinstance(choice, bool):
            choice = _FRAMEWORKS if choice else ()
        for name in [choice] if isinstance(choice, str) else choice:
            _choose(text(name), outlet)
    except Exception as error:
        Integration("integrations", "", outlet).warn("Not a list of names", error)


def is_hooked(name: str) -> bool:
    return name in _chosen and _chosen[name].is_installed


def for_frameworks(outlet: Outlet) -> Outlet:
    """`outlet`, but without content if any hook of this process has asked for none."""
    if _keeps_content or not outlet.keeps_content:
        return outlet
    return Outlet(outlet.transport, outlet.base, outlet.agent, outlet.name, keeps_content=False)


def _choose(name: str, outlet: Outlet) -> None:
    if name in _chosen:
        _chosen[name].outlet = outlet
    elif name not in _FRAMEWORKS:
        Integration(name, "", outlet).warn(f"Unknown; choose from {', '.join(_FRAMEWORKS)}")
    else:
        package, installers = _FRAMEWORKS[name]
        integration = Integration(name, package, outlet)
        if _chosen.setdefault(name, integration) is integration:  # else another thread was first
            for module, installer in installers.items():
                when_imported(module, partial(integration.install, installer))
