"""Act on a module once the program has imported it, without importing it."""

import sys
from _thread import get_ident
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, cast

Action = Callable[[ModuleType], None]

_actions: dict[str, list[Action]] = {}


def when_imported(name: str, action: Action) -> None:
    """Call `action` with the module: now, or once it has run. What it raises fails the import."""
    module = sys.modules.get(name)
    if module is not None:
        action(module)
        return
    _actions.setdefault(name, []).append(action)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class _Finder:
    """Asks the other finders, and wraps the loader that they return."""

    def __init__(self) -> None:
        self._asking: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        # Other tools' finders may call this one back, so guard against endless recursion.
        if name not in _actions or (question := (get_ident(), name)) in self._asking:
            return None
        self._asking.add(question)
        try:
            for finder in list(sys.meta_path):
                find = getattr(finder, "find_spec", None)
                if find is not None and (spec := find(name, path, target)) is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(name, spec.loader)
                    return spec
            return None
        finally:
            self._asking.discard(question)


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), attribute)

    def exec_module(self, module: ModuleType) -> None:
        if (spec := module.__spec__) is not None and spec.loader is cast("Any", self):
            spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for action in _actions.pop(self._name, ()):
            action(module)


_finder = _Finder()
