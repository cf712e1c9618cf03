"""`python -m agents_devtools_demo`: the agent alone. `agents-devtools demo` adds a collector."""

import argparse
import io
import os
import sys

HINTS = {
    "report": "Runs: plan, tools, a draft that fails its evaluation, and the cited answer.",
    "tool-retry": "Runs: SQL meets a locked database; the model reflects and tries again.",
    "stall": "Recovery: one stalled stream recovers; another exhausts its attempts.",
    "duplicate-schedules": "Schedules: twelve one-shots of one callback pile up.",
    "mcp-failure": "Errors in the stream: an MCP connection to a closed port fails.",
    "connections": "Connections: a clean close, a dropped socket, and twelve that flap.",
    "approval": "Runs: a refund waits for a person, then resumes in a second run.",
    "citation": "Runs: a card cites what was never retrieved, and is corrected.",
    "loop": "Runs: the model repeats one tool call until the step limit.",
    "hang": "Runs: a tool deadlocks, and shows the line that it waits at.",
    "cache": "Runs, then Context: a clock in the system prompt breaks the prompt cache.",
    "replay": "Runs, then Compare: a run is played again with its tool fixed, and no model.",
    "crash": "Runs: a task's process is killed in mid-answer; the next resumes there.",
    "breakpoint": "Paused: a failed run waits for you to reword its question. Only if you name it.",
}


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    parser = argparse.ArgumentParser(prog="python -m agents_devtools_demo")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="all, if none is given")
    parser.add_argument("--list", action="store_true", help="list the scenarios")
    parser.add_argument("--chat", action="store_true", help="talk to the agent")
    parser.add_argument("--model", action="store_true", help="use the model in OPENAI_MODEL")
    # For `agents-devtools demo`, which has the arguments checked before it starts a collector.
    parser.add_argument("--check", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--unattended", action="store_true", help="wait at no breakpoint")
    given = parser.parse_args()

    listing = "".join(f"{name:<20} {hint}\n" for name, hint in HINTS.items())
    if given.list:
        print(listing, end="")
        return 0
    if unknown := [name for name in given.scenarios if name not in HINTS]:
        parser.exit(2, f"Error: There is no scenario {unknown[0]!r}. These exist:\n\n{listing}")
    has_endpoint = os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL")
    if given.model and not (has_endpoint and os.environ.get("OPENAI_MODEL")):
        parser.exit(
            2, "Error: --model needs OPENAI_MODEL, and OPENAI_API_KEY or OPENAI_BASE_URL.\n"
        )
    if given.check:
        return 0

    # Imported late, so that all of the above is instant.
    from agents_devtools_demo.tour.play import play
    from agents_devtools_demo.tour.process import run_until_stopped

    names = given.scenarios or ([] if given.chat else HINTS)
    hints = {name: HINTS[name] for name in names}
    may_wait = bool(given.scenarios) and not given.unattended
    return 1 if run_until_stopped(play(hints, given.chat, given.model, may_wait)) is False else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:  # while importing
        pass
