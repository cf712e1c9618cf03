"""The calls of an agent that sends its whole history each time."""

import random

from tests.support import event, span


def prose(size, seed=0):
    letters = random.Random(seed).choices("etaoinshrdlu  \n—", k=size)
    return "".join(letters)


def history(turns, seed=0, size=2000):
    messages = []
    for turn in range(turns):
        messages += [
            {"role": "assistant", "content": prose(size // 10, f"{seed} {turn} said")},
            {"role": "user", "content": f"turn {turn}: {prose(size, f'{seed} {turn}')}"},
        ]
    return messages


def calls_of(messages, run="run"):
    """A start and an end for each call, a second apart."""
    events = []
    for count in range(2, len(messages) + 1, 2):
        ids = {"spanId": f"call {count // 2}", "runId": run, "kind": "llm"}
        events += [
            event("span:start", count * 500) | {"payload": ids | {"input": messages[:count]}},
            span(ids["spanId"], at=count * 500, run=run, name="chat", kind="llm", output="ok"),
        ]
    return events
