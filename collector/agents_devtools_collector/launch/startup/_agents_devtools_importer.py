"""Load the client before the program starts, and leave the program's imports as they would be.

The client needs many standard modules, and msgspec. Left in `sys.modules`, they would hide the
program's own `queue.py` or `token.py`. So they are set aside. When the program imports one of those
names, it is looked up as usual. If that finds the same file, the program gets our copy, so there is
one `Enum` and one `threading`. Anything else is the program's, and the client keeps its own.
"""

import builtins
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType
    from typing import Any

# These always come from the installation of `run`, so the client fits the collector.
_CLIENT = ("agents_devtools", "agents_devtools_protocol")
_LENT = (*_CLIENT, "msgspec")  # in the order of `launch/hooking.py`


class Importer:
    """A finder for `sys.meta_path`, and the `__import__` of the client's modules."""

    def __init__(self) -> None:
        folders = os.environ["_AGENTS_DEVTOOLS_LENT"].split(os.pathsep)
        self._folders = dict(zip(_LENT, folders))
        self._builtins = vars(builtins) | {"__import__": self._import_for_client}
        self._loaded: dict[str, ModuleType] = {}  # all that the client started with
        self._aside: dict[str, dict[str, ModuleType]] = {}  # each package with its submodules
        self._needs: dict[str, list[str]] = {}  # what each package imported as it loaded
        self._asking: set[tuple[int, str]] = set()
        self._is_loading = False
        # The program's folders come last, or its modules would stand in for standard ones.
        own = {os.path.abspath(one) for one in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
        self._path = sorted(sys.path, key=lambda folder: os.path.abspath(folder) in own)

    def load(self, start: "Callable[[], None]") -> None:
        """Call `start`, which imports the client, and set aside all else that it imported."""
        before, path, usual = set(sys.modules), sys.path, builtins.__import__
        sys.meta_path.insert(0, self)
        sys.path, builtins.__import__, self._is_loading = self._path, self._noting(usual), True
        try:
            start()
        except Exception:
            sys.meta_path.remove(self)
            for name in sys.modules.keys() - before:
                if _package_of(name) in _CLIENT:
                    del sys.modules[name]
            raise
        finally:
            sys.path, builtins.__import__, self._is_loading = path, usual, False
            for name, module in list(sys.modules.items()):
                if (package := _package_of(name)) not in _CLIENT:
                    self._loaded[name] = module
                    if package not in before:
                        self._aside.setdefault(package, {})[name] = sys.modules.pop(name)

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> ModuleSpec | None:
        if _package_of(name) in _CLIENT:
            spec = PathFinder.find_spec(name, path or [self._folders[name]])
            return spec and _with_loader(spec, self._make_client_module)
        if (get_ident(), name) in self._asking:
            return None
        if name == "msgspec" and self._is_loading:
            # One in the program's environment is built for its Python, and ours may not be.
            spec = self._find(name)
            is_package = spec and spec.origin and spec.submodule_search_locations
            return spec if is_package else PathFinder.find_spec(name, [self._folders[name]])
        ours = self._aside.get(name, {}).get(name)
        if ours is None or not (spec := self._find(name)):
            return None
        is_the_same = spec.origin == getattr(ours.__spec__, "origin", None)
        return _with_loader(spec, self._hand_over) if is_the_same else spec

    def _find(self, name: str) -> ModuleSpec | None:
        """What the other finders say. This one stays silent meanwhile, whoever asks it."""
        self._asking.add(question := (get_ident(), name))
        try:
            finders = [one for one in sys.meta_path if hasattr(one, "find_spec")]
            return next(filter(None, (one.find_spec(name, None) for one in finders)), None)
        finally:
            self._asking.discard(question)

    def _noting(self, usual: "Callable[..., ModuleType]") -> "Any":
        importing = [""]

        def note(name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (),
                 level: int = 0) -> "ModuleType":  # fmt: skip
            package = importing[-1] if level else _package_of(name)
            self._needs.setdefault(importing[-1], []).append(package)
            importing.append(package)
            try:
                return usual(name, globals, locals, fromlist, level)
            finally:
                importing.pop()

        return note

    def _make_client_module(self, spec: ModuleSpec, loader: "_Loader") -> "ModuleType":
        module = type(sys)(spec.name)
        vars(module)["__builtins__"] = self._builtins
        return module

    def _hand_over(self, spec: ModuleSpec, loader: "_Loader") -> "ModuleType | None":
        """Give the program our copy of a package, and then what that package had imported."""
        if (modules := self._aside.pop(spec.name, None)) is None:
            return None

        def import_its_needs(_: object) -> None:
            sys.modules.update(modules)
            for name in dict.fromkeys(self._needs.get(spec.name, ())):
                try:
                    if name in self._aside:
                        __import__(name)
                except ImportError:  # such as a package that was lent
                    pass

        loader.run = import_its_needs
        return modules[spec.name]

    def _import_for_client(
        self, name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (),
        level: int = 0,
    ) -> "ModuleType":  # fmt: skip
        package = _package_of(name)
        # Only C code passes a list, and it then looks for the module in `sys.modules`.
        if name in self._loaded and not level and type(fromlist) is not list:
            return self._loaded[name if fromlist else package]
        if package in sys.stdlib_module_names and not self._is_loading and self._is_hidden(package):
            raise ImportError(f"the program has a module of its own named {package}")
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _is_hidden(self, package: str) -> bool:
        spec = getattr(sys.modules.get(package), "__spec__", None) or self._find(package)
        if spec is None or not spec.has_location:
            return False
        return spec.origin != getattr(PathFinder.find_spec(package, self._path), "origin", None)


class _Loader:
    """Stands in for a module's loader, until the module is made."""

    def __init__(self, loader: "Any", make: "Callable[..., ModuleType | None]") -> None:
        self.run: Callable[[ModuleType], None] = loader.exec_module
        self._loader, self._make = loader, make

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: ModuleSpec) -> "Any":
        return self._make(spec, self) or self._loader.create_module(spec)

    def exec_module(self, module: "ModuleType") -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self.run(module)


def _with_loader(spec: ModuleSpec, make: "Callable[..., ModuleType | None]") -> ModuleSpec:
    if hasattr(spec.loader, "exec_module"):
        spec.loader = _Loader(spec.loader, make)  # type: ignore[assignment]
    return spec


def _package_of(name: str) -> str:
    return name.partition(".")[0]
