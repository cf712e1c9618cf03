"""Why a command may have shown nothing, and what to do about it."""

import os
import re

from agents_devtools_collector.launch.hooking import is_confined

_TAP = "add --tap: agents-devtools run --tap -- COMMAND"
_TAPPED = (
    "No call came through the tap either. The program may ignore variables such as "
    "OPENAI_BASE_URL. If it has a setting for the provider's address, give it that variable."
)
_SILENT_PYTHON = (
    "The hook was loaded, but no event arrived. The program made no call that the hook knows, "
    "was killed before it could send one, turned the hook off, or names another collector."
)
_SILENT_NODE = (
    "Node loaded the hook, but made no model call that the hook knows, or was killed before it "
    f"could tell of one. If the calls come from a program in another language, {_TAP}"
)
# By the name of a program in the command.
_WHATEVER_WAS_HOOKED = {
    r"wrangler|workerd|miniflare": (
        "A Worker does not run in Node. Add `override observability = devtools()` to its agent."
    ),
    r"bunx?|deno": f"Bun and Deno do not load the hook, so {_TAP}",
}
_IF_NONE_WAS = {
    r"docker(-compose)?|podman|kubectl|ssh|sudo": (
        "The hook does not reach into a container, another machine or `sudo`. Use `run` in there."
    ),
    r"(python|pypy)[\d.]*t?|uvx?|poetry|pytest|.*\.py": (
        "No Python loaded the hook. It is passed in PYTHONPATH, which `python -I`, `-E` and `-S` "
        "ignore, and which a shell that sets it does not keep. There, add the line `devtools()` "
        "to the program."
    ),
    r"node(js)?|np[mx]|pnpm|yarn|tsx|.*\.[cm]?[jt]s": (
        "No Node loaded the hook. It is passed in NODE_OPTIONS, so a shell that sets that variable "
        'must keep its value: NODE_OPTIONS="$NODE_OPTIONS …".'
    ),
}


def why_nothing(command: list[str], notes: dict[str, str] | None) -> str:
    """`notes` were left by the command's processes."""
    if notes is None:
        return "No event arrived, and with no temporary folder to write in, the cause is unknown."
    if "tapped" in notes:
        return _TAPPED
    if is_confined(command):
        return f"A Node with --permission may not load the hook. Leave that flag out, or {_TAP}"
    if advice := _for_programs(_WHATEVER_WAS_HOOKED, command):
        return advice
    if "unhooked" in notes and "hooked" not in notes:
        return "The client could not be loaded."
    if "hooked" in notes or "node" in notes:
        return _SILENT_PYTHON if "hooked" in notes else _SILENT_NODE
    otherwise = f"No Python or Node loaded the hook. For a program in another language, {_TAP}"
    return _for_programs(_IF_NONE_WAS, command) or otherwise


def _for_programs(advice: dict[str, str], command: list[str]) -> str | None:
    names = [os.path.basename(word).removesuffix(".exe") for word in " ".join(command).split()[:20]]
    for pattern, text in advice.items():
        if any(re.fullmatch(pattern, name) for name in names):
            return text
    return None
