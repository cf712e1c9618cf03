"""Add the protocol package, which is beside this folder in a clone, and inside it in an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGE = "agents_devtools_protocol"


class AddProtocol(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        inside = Path(self.root, _PACKAGE)
        source = inside if inside.is_dir() else Path(self.root).parent / "protocol" / _PACKAGE
        build_data["force_include"][str(source)] = _PACKAGE
