"""Start `run` without click, whose import alone would use much of `run`'s start-up budget."""

import os

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.hooking import Launch
from agents_devtools_collector.launch.watching import say, say_page, watch

# These flags need no new collector. Any other flag, and any mistake, is left to click.
_SWITCHES = ("--exit", "--stay", "--no-open", "--no-history")
_WITH_VALUES = ("--port", "--ui-port", "--token")


def run_at_once(arguments: list[str]) -> int | None:
    """Return the command's exit status, or None if it was not started."""
    if os.environ.get("AGENTS_DEVTOOLS_NO_HISTORY", "") not in ("", "0", "1"):
        return None
    words, values = list(arguments), {}
    is_kept = os.environ.get("AGENTS_DEVTOOLS_NO_HISTORY") != "1"
    while words and words[0].startswith("-") and (word := words.pop(0)) != "--":
        if word in _SWITCHES:
            is_kept &= word != "--no-history"
            continue
        flag, has_value, value = ("--port" if word == "-p" else word).partition("=")
        if flag not in _WITH_VALUES or not (has_value or words):
            return None
        values[flag] = value if has_value else words.pop(0)
        if flag != "--token" and not (values[flag].isdecimal() and int(values[flag]) < 65536):
            return None
    port = int(values["--port"]) if "--port" in values else None
    collector = Address.expected(port, values.get("--token"))
    if not words or port == 0 or collector.borrow():
        return None
    say_page(collector)
    status, _, parting = watch(words, collector, Launch.new_id(is_kept))
    say(parting)
    return status
