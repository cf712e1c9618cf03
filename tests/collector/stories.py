"""Small pieces of an agent's life, as events."""

import itertools

from tests.support import event

MINUTE = 60_000
_numbers = itertools.count()


def span(run, kind, name, at=0, took=10, id=None, parent=..., **fields):
    """A span under the root of `run`. With `took` None it stays open."""
    ids = {"spanId": id or f"s{next(_numbers)}", "runId": run, "kind": kind}
    ids["parentId"] = run if parent is ... else parent
    given = {key: fields.pop(key) for key in ("input", "conversationId") if key in fields}
    start = event("span:start", at, **ids, **given)
    end = event("span:end", at + (took or 0), **ids, **{"status": "ok"} | fields)
    start["payload"]["name"] = name
    return [start] if took is None else [start, end]


def run(id, *steps, at=0, took=1000, **fields):
    start, *end = span(id, "agent", "answer", at, took, id=id, parent=None, **fields)
    return [start, *itertools.chain(*steps), *end]


def calls(run, inputs, name="search", at=10, **fields):
    return [
        one
        for n, given in enumerate(inputs)
        for one in span(run, "tool", name, at + 20 * n, input=given, **fields)
    ]


def model_calls(run, sizes):
    return [
        one
        for n, size in enumerate(sizes)
        for one in span(run, "llm", "chat", 10 + 20 * n, inputTokens=size)
    ]


def activity(start, end, every=10_000):
    return [event("rpc", at, method="ping") for at in range(start, end + 1, every)]


def recovery(attempts, outcome=None, **fields):
    steps = ["detected", *["attempt"] * attempts, *filter(None, [outcome])]
    return [
        event(f"chat:recovery:{step}", 100 * n, incidentId="i", attempt=1, **fields)
        for n, step in enumerate(steps)
    ]


def job(step, at, id="j", callback="sweep", **fields):
    return event(f"schedule:{step}", at, id=id, callback=callback, **fields)


def sockets(count, every, lasting, code=1000):
    return [
        one
        for n in range(count)
        for one in (
            event("connect", n * every, connectionId=f"c{n}"),
            event("disconnect", n * every + lasting, connectionId=f"c{n}", code=code),
        )
    ]


def of(name, events):
    return [one | {"name": name} for one in events]


def tickets(is_new):
    """A batch before or after its prompts were reworded. That fixes 5 of 20 tickets and breaks 2.
    One answer changes at its very end, one run is cancelled, and one calls its tool twice. Each
    side also has a ticket that the other lacks."""
    events = []
    for at, n in enumerate([21, *range(19, -1, -1)] if is_new else range(21)):
        id, woe = (
            f"{'new' if is_new else 'old'}{n}",
            ("<b>a leak</b>", "no\x1b[2J parcel", "帐篷")[n % 3],
        )
        prompt = f"See #{n} ({woe}), and reply." if is_new else f"Please answer ticket {n}: {woe}"
        system = {"role": "system", "content": "Be exact." if is_new else "Be brief."}
        messages = [system, {"role": "user", "content": prompt}]
        fails = n in ((4, 11) if is_new else (2, 5, 9, 13, 17))
        ending = {"output": "Sorry. " * 3000 * (n == 7) + f"Order {n} ships."}
        if fails or (is_new and n == 3):
            ending = {"status": "error", "error": "No order"} if fails else {"status": "cancelled"}
        elif is_new and n == 7:
            ending["output"] = ending["output"].replace("ships", "refunded")
        orders = [{"order": str(1000 + n) if fails else 1000 + n}] * (1 + (is_new and n == 15))
        call = span(id, "llm", "chat", at, input=messages, inputTokens=150 if is_new else 100)
        events += run(id, call, calls(id, orders, "lookup", at + 10), at=at, **ending)
    return events
