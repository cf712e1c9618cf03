"""Start `run` without click, whose import alone would use much of `run`'s start-up budget."""

from agents_devtools_collector.launch.address import Address
from agents_devtools_collector.launch.watching import watch_at

# These flags need no new collector. Any other flag, and any mistake, is left to click.
_SWITCHES = ("--exit", "--stay", "--no-open")
_WITH_VALUES = ("--port", "--ui-port", "--token")


def run_at_once(arguments: list[str]) -> int | None:
    """Return the command's exit status, or None if it was not started."""
    words, values = list(arguments), {}
    while words and words[0].startswith("-") and (word := words.pop(0)) != "--":
        if word in _SWITCHES:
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
    return watch_at(words, collector)
