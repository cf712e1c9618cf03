"""Find the commit that a checkout stands at. It reads git's files, since a command waits for it."""

import re
from contextlib import suppress
from pathlib import Path

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}").fullmatch


def commit_of(project: Path) -> str | None:
    own = project / ".git"
    if link := _text(own):  # a worktree or a submodule
        own = project / link.removeprefix("gitdir: ")
    common, found = own / _text(own / "commondir"), _text(own / "HEAD")
    if found.startswith("ref: "):
        name = found.removeprefix("ref: ")
        found = _text(common / name) or _packed(common, name)
    return found if _HASH(found) else None


def _packed(folder: Path, name: str) -> str:
    before, is_there, _ = f"{_text(folder / 'packed-refs')}\n".partition(f" {name}\n")
    return before.rpartition("\n")[2] if is_there else ""


def _text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            return path.read_text("utf-8", "replace").strip()
    return ""
