"""Answer SQL's questions about calls. `sql/macros/context.sql` has their uses."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import DecodeError, Struct, json

from agents_devtools_collector.analysis.context import words
from agents_devtools_collector.analysis.context.breaks import Miss, Pair, reported_miss
from agents_devtools_collector.analysis.context.calls import Call, Row
from agents_devtools_collector.analysis.context.comparison import comparison, part_shown
from agents_devtools_collector.analysis.context.outlines import outline
from agents_devtools_collector.analysis.context.run import (
    RunContext,
    against_windows,
    breaks_by_cause,
)
from agents_devtools_collector.analysis.context.trees import Trees, names_in, parts_in
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_protocol.providers.common import count, is_usual
from agents_devtools_protocol.values import Object, as_object

_CALLS_REMEMBERED, _PAIRS_REMEMBERED = 10_000, 50_000
_BATCH = 250  # parts; as in `context_parts.sql`


class Tariff(NamedTuple):
    """US dollars per million tokens, and the model's context window."""

    input: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    window: int | None = None


class Question(Struct):
    """What a question is about. Each takes only some of these."""

    call: Row | None = None
    earlier: Row | None = None
    is_loose: bool | None = None  # the earlier call has the same prompt, in another conversation
    number: int | None = None
    calls: list["Question"] = []
    previous_seq: int | None = None
    tools_run: list[str] | None = None


_read = json.Decoder(Question).decode


class Reader:
    """Safe across threads."""

    def __init__(self, expander: Expander, tariff_of: Callable[[Row], Tariff]) -> None:
        self._trees = Trees(expander)
        self._tariff_of = tariff_of
        self._calls: dict[tuple[int, int], Call] = {}
        self._verdicts: dict[tuple[int, ...], Object] = {}
        self._flattened: tuple[Call | None, list[Any]] = None, []
        self._lock = threading.Lock()

    def answer(self, name: str, given: str) -> str:
        """As JSON. A call of a foreign shape costs only its own answer."""
        with self._lock, suppress(DecodeError, RecursionError, TypeError, ValueError, LookupError):
            return json.encode(self._answer(name, _read(given))).decode()
        return "null"

    def _answer(self, name: str, asked: Question) -> object:
        if len(self._calls) > _CALLS_REMEMBERED:  # only now: a row can make its call just once
            self._calls = {}
        if asked.call is None:
            return self._run(asked) if name == "run" else None
        if name == "miss":
            return self._verdict(asked)["miss"]
        call = self._call(asked.call)
        earlier = self._call(asked.earlier) if asked.earlier else None
        match name:
            case "outline":
                return outline(call) | {"window": self._tariff_of(call.row).window}
            case "count":
                return call.parts.count
            case "parts":
                return self._parts(call)[asked.number :][:_BATCH]
            case "largest":
                return words.largest(call)
            case "growth":
                return earlier and words.growth(earlier, call)
        return {
            "changes": comparison(Pair(earlier, call)) if earlier and not asked.is_loose else None,
            "miss": self._verdict(asked)["miss"],
            "part": part_shown(call, asked.number) if asked.number else None,
        }

    def _call(self, row: Row) -> Call:
        if (call := self._calls.get((row.seq, row.last_seq))) is None:
            call = self._calls[row.seq, row.last_seq] = Call(row, self._trees)
        return call

    def _parts(self, call: Call) -> list[Any]:
        """Rounding the running total makes the estimates add up exactly."""
        if self._flattened[0] is not call:
            parts, scale, names = list(parts_in(call.parts)), call.scale, names_in(call.history)
            totals = [0, *(round(one * scale) for one in accumulate(p.tokens for p in parts))]
            totals[-1] = call.row.input_tokens or totals[-1]
            rows = [
                {"n": n, "k": one.kind, "a": one.name or names.get(one.answers),
                 "c": one.characters, "t": totals[n] - totals[n - 1]}
                for n, one in enumerate(parts, 1)
            ]  # fmt: skip
            self._flattened = call, rows
        return self._flattened[1]

    def _verdict(self, asked: Question) -> Object:
        row, before = asked.call, asked.earlier
        assert row is not None
        key = row.seq, row.last_seq, *((before.seq, before.last_seq) if before else ())
        if (verdict := self._verdicts.get(key)) is None:
            call = self._call(row)
            pair = Pair(self._call(before), call) if before else None
            miss = pair.miss() if pair else reported_miss(call)
            if row.replayed:  # its usage is that of another day
                miss = None
            elif miss and asked.is_loose and not _concerns_any_conversation(miss):
                miss = reported_miss(call)
            is_compaction = bool(pair and not asked.is_loose and pair.is_compaction)
            is_meant = bool(is_compaction and miss and _may_come_of_compaction(miss))
            if len(self._verdicts) > _PAIRS_REMEMBERED:
                self._verdicts = {}
            verdict = self._verdicts[key] = {
                "miss": miss and self._described(call, miss) | {"is_compaction": is_meant},
                "is_compaction": is_compaction,
            }
        return verdict

    def _described(self, call: Call, miss: Miss) -> Object:
        reason, cause, before, after = miss.difference
        return {
            "reason": reason, "cause": cause, "text_before": before, "text_after": after,
            "missed_tokens": miss.tokens, "wasted_usd": self._waste(call, miss.tokens),
        }  # fmt: skip

    def _waste(self, call: Call, missed: int) -> float | None:
        """The missed tokens come first in the prompt, so they are the first to be written again."""
        rates = self._tariff_of(call.row)
        is_listed = all(is_usual(call.attributes[name]) for name in ("service_tier", "speed"))
        if rates.input is None or rates.cache_read is None or not is_listed:
            return None
        written = min(call.row.cache_write_tokens or 0, missed)
        usage = as_object(call.attributes["usage"])
        for_long = min(count(usage, "cache_creation.ephemeral_1h_input_tokens") or 0, written)
        paid = (missed - written) * rates.input
        paid += (written - for_long) * (rates.cache_write or rates.input)
        paid += for_long * (rates.cache_write_1h or rates.cache_write or rates.input)
        return round(max(paid - missed * rates.cache_read, 0) / 1e6, 12)

    def _run(self, asked: Question) -> Object:
        rows = {one.call.seq: one.call for one in asked.calls if one.call}
        calls, described = [], []
        chain_of: dict[int, list[Call]] = {}
        for one in asked.calls:
            assert one.call is not None
            one.earlier = one.earlier or rows.get(one.previous_seq or 0)
            calls.append(call := self._call(one.call))
            row, window = call.row, self._tariff_of(call.row).window
            chain_of[row.seq] = chain_of.get(one.previous_seq or 0, [])
            chain_of[row.seq].append(call)
            described.append(
                {"seq": row.seq, "status": row.status, "model": row.model, "window": window,
                 "input_tokens": row.input_tokens, "cached_tokens": row.cached_tokens,
                 "scale": call.scale} | self._verdict(one)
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


def _may_come_of_compaction(miss: Miss) -> bool:
    """Some programs put the summary into the system prompt."""
    reason, cause, _, _ = miss.difference
    return reason == "messages" or (reason, cause) == ("system", "edit")


def _concerns_any_conversation(miss: Miss) -> bool:
    reason, cause, _, _ = miss.difference
    return reason == "unmarked" or (reason, cause) in (("system", "clock"), ("tools", "order"))
