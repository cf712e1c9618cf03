"""Find the commit that a checkout stands at. It reads git's files, since running git is slow."""

import os


def commit_of(root: str) -> str | None:
    """`root` is the folder that holds `.git`."""
    own = os.path.join(root, ".git")
    if link := _text(own):  # a worktree or a submodule
        own = os.path.join(root, link.removeprefix("gitdir: "))
    found = _text(own, "HEAD")
    if found != (name := found.removeprefix("ref: ")):
        common = os.path.join(own, _text(own, "commondir"))
        found = _text(common, name) or _packed(common, name)
    return found if len(found) in (40, 64) and not found.strip("0123456789abcdef") else None


def _packed(folder: str, name: str) -> str:
    before, is_there, _ = f"{_text(folder, 'packed-refs')}\n".partition(f" {name}\n")
    return before.rpartition("\n")[2] if is_there else ""


def _text(*parts: str) -> str:
    try:
        if os.path.isfile(path := os.path.join(*parts)):  # opening a pipe would wait
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read().strip()
    except (OSError, ValueError):
        pass
    return ""
