"""Answer SQL's questions about model calls. `sql/macros/context.sql` asks them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import duckdb
from cachetools import FIFOCache
from msgspec import Struct, json

from agents_devtools_collector.analysis.context import words
from agents_devtools_collector.analysis.context.breaks import Pair
from agents_devtools_collector.analysis.context.calls import StoredCall, read_call
from agents_devtools_collector.analysis.context.comparison import comparison, part_shown
from agents_devtools_collector.analysis.context.links import UNREADABLE, Links
from agents_devtools_collector.analysis.context.places import SentRequest
from agents_devtools_collector.analysis.context.run import (
    RunContext,
    against_windows,
    breaks_by_cause,
)
from agents_devtools_collector.analysis.prices import Prices
from agents_devtools_collector.analysis.rows import Row
from agents_devtools_collector.conversation.history import StoredReader, with_tool_names
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_protocol.values import Object

_CALLS_REMEMBERED = 10_000
_PARTS_AT_ONCE = 250  # as in `context_parts.sql`


class Question(Struct):
    """What a question is about. Each takes only some of these."""

    call: Row | None = None
    earlier: Row | None = None
    scope: str | None = None
    previous_seq: int | None = None
    relation: str | None = None
    miss: Object | None = None
    number: int | None = None
    error: str | None = None
    calls: list["Question"] = []
    tools_run: list[str] | None = None


_read = json.Decoder(Question).decode


class Reader:
    """Safe across threads."""

    def __init__(self, expander: Expander, prices: Prices) -> None:
        self.lacks_earlier_calls = False  # which another process has linked
        self._values = StoredReader(expander)
        self._links = Links(prices.tariff)
        self._calls: FIFOCache[tuple[int, int], StoredCall] = FIFOCache(_CALLS_REMEMBERED)
        self._flattened: tuple[StoredCall | None, list[Any]] = None, []
        self._lock = threading.Lock()

    def link(self, cursor: duckdb.DuckDBPyConnection) -> None:
        """Fill in the rows of `_calls` that are new."""
        if self.lacks_earlier_calls and self._linked(cursor, "calls_before.sql"):
            self.lacks_earlier_calls = False
        while rows := self._linked(cursor, "unlinked_calls.sql"):
            cursor.execute(catalog.sql_file("link.sql"), [json.encode(rows).decode()])

    def forget(self, ranges: Sequence[tuple[int, int]]) -> None:
        """The calls that began in these ranges of seqs have left the index."""
        with self._lock:
            self._links.forget(sorted(ranges))

    def _linked(self, cursor: duckdb.DuckDBPyConnection, chosen: str) -> list[Object]:
        choose = f"create or replace temp table _chosen as {catalog.sql_file(chosen)}"
        if not cursor.execute(choose).fetchall()[0][0]:
            return []  # the next query is slow to plan
        found = cursor.execute(catalog.sql_file("calls_to_link.sql")).fetchall()
        calls: list[StoredCall] = []
        rows: list[Object] = []
        with self._lock:
            for seq, text in found:
                try:
                    asked = _read(text)
                    calls.append(call := self._call(asked.call))
                    call.scope = asked.scope
                except UNREADABLE:
                    rows.append({"first_seq": seq, "relation": "unreadable"})
            return rows + self._links.add(calls)

    def answer(self, name: str, given: str) -> str:
        """As JSON. It is null for a call that cannot be read, which `_calls` marks."""
        with self._lock, suppress(*UNREADABLE):
            return json.encode(self._answer(name, _read(given))).decode()
        return "null"

    def _answer(self, name: str, asked: Question) -> object:
        if name == "run":
            return self._run(asked)
        if name == "changes":
            return self._changes(asked)
        call = self._call(asked.call)
        earlier = self._call(asked.earlier) if asked.earlier else None
        match name:
            case "limit":
                return call.limit
            case "count":
                return call.parts.count
            case "parts":
                return self._parts(call)[asked.number :][:_PARTS_AT_ONCE]
            case "largest":
                return words.largest(call)
            case "growth":
                return earlier and words.growth(earlier, call)
        raise LookupError(name)

    def _changes(self, asked: Question) -> Object:
        assert asked.call is not None
        # Reading a call takes the values out of its row, so these come first.
        sent = SentRequest(asked.call, self._values.expander)
        sent_earlier = asked.earlier and SentRequest(asked.earlier, self._values.expander)
        call = self._call(asked.call)
        changes = comparison(Pair(self._call(asked.earlier), call)) if asked.earlier else {}
        part = part_shown(call, asked.number) if asked.number else None
        listed = changes.get("messages", [])
        shown = [*changes.get("new", ()), *(one["now"] for one in listed)]
        return {
            "changes": changes | {"relation": asked.relation} if changes else None,
            "miss": asked.miss,
            "part": part,
            "places": sent.places([*shown, part["message"] if part else None]),
            "earlier_places": sent_earlier and sent_earlier.places(one["was"] for one in listed),
            "pointed_at": sent.pointed_at(asked.error),
        }

    def _call(self, row: Row | None) -> StoredCall:
        assert row is not None
        if (call := self._calls.get((row.seq, row.last_seq))) is None:
            call = self._calls[row.seq, row.last_seq] = read_call(row, self._values)
        return call

    def _parts(self, call: StoredCall) -> list[Any]:
        """Rounding the running total makes the estimates add up exactly."""
        if self._flattened[0] is not call:
            parts, scale = list(with_tool_names(call.parts)), call.scale
            totals = [0, *(round(one * scale) for one in accumulate(p.tokens for p, _ in parts))]
            totals[-1] = call.row.input_tokens or totals[-1]
            rows = [
                {"n": n, "k": one.role, "a": name, "c": one.characters,
                 "t": None if call.is_refused else totals[n] - totals[n - 1]}
                for n, (one, name) in enumerate(parts, 1)
            ]  # fmt: skip
            self._flattened = call, rows
        return self._flattened[1]

    def _run(self, asked: Question) -> Object:
        calls, described = [], []
        chain_of: dict[int, list[StoredCall]] = {}
        for one in asked.calls:
            calls.append(call := self._call(one.call))
            row = call.row
            previous = None if one.relation == "side call" else one.previous_seq
            chain_of[row.seq] = chain_of.get(previous or 0, [])
            chain_of[row.seq].append(call)
            described.append(
                {"seq": row.seq, "status": row.status, "model": row.model, "window": call.limit,
                 "input_tokens": row.input_tokens, "cached_tokens": row.cached_tokens,
                 "scale": call.scale, "miss": one.miss, "is_compaction": one.relation == "compacts"}
            )  # fmt: skip
        run, chains = RunContext(calls), {id(one): one for one in chain_of.values()}
        return (
            run.drawing()
            | against_windows(described)
            | {
                "breaks": breaks_by_cause(described),
                "kinds": run.kinds(),
                "costliest": run.costliest(),
                "results": run.results(),
                "unused": run.unused_tools(list(chains.values()), asked.tools_run or []),
            }
        )
