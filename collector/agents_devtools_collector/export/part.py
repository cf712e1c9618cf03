"""Choose a part of an index that has the same rows when it is opened alone."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from agents_devtools_collector.index.index import Index
from agents_devtools_collector.index.queries import packed_lines, read_rows, run_named
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.store.loss_reports import LossReport
from agents_devtools_collector.store.segments import encode_lines, last_seq_in
from agents_devtools_protocol import VERSION, Envelope
from agents_devtools_protocol.values import envelope

_UNNAMED_AGENT = "(left out)"
_FILTERED_OUT = "left out by the filter of an export"
_FINDINGS_AS_JSON = "select to_json(findings)::varchar from ({})"
_EVENT_FILTERS = ("channels", "errors", "search")


class Part(NamedTuple):
    seqs: list[int]  # in order
    added: dict[int, Envelope]  # the events that only the export has, by seq
    things: int = 0  # how many rows the view has
    left_out: int = 0  # how many events its runs and other things lack

    @property
    def events(self) -> int:
        return len(self.seqs) + len(self.added)


def shown_part(index: Index, filters: Mapping[str, Any]) -> Part:
    """What the view of the page that `filters` describes shows. Raises QueryError."""
    if filters["view"] == "problems":
        [(findings,)] = run_named(index, "problems", filters, wrapper=_FINDINGS_AS_JSON)
        [(shown, things)] = run_named(index, "shown_problems", {**filters, "findings": findings})
    else:
        [(shown, things)] = run_named(index, "shown_events", filters)
    # To complete these would give away what the user has just filtered out.
    is_raw = filters["view"] == "stream" and any(filters.get(name) for name in _EVENT_FILTERS)
    return whole_part(index, shown, filters.get("at"), is_raw=is_raw)._replace(things=things)


def whole_part(
    index: Index, shown: str | None, at: int | None = None, *, is_raw: bool = False
) -> Part:
    """The events `shown`, which are seqs between commas, with the rest of their things and all that
    decided those. If `is_raw`, the rest is only counted, in a report of loss."""
    [found] = read_rows(index, "export_whole", {"shown": shown, "at": at, **_types_read()})
    own, outside = _numbers(found["own"]), _numbers(found["outside"])
    seqs = (_numbers(shown) if is_raw else own) | outside
    added = dict(_stand_ins(one for one in found["stand_ins"] if one["seq"] not in seqs))
    if left_out := len(own - seqs):
        report = LossReport(
            type="devtools:missing",
            since=found["first_ms"] - 0.001,
            until=found["last_ms"] + 0.001,
            count=left_out,
            state="filtered",
            reasons={_FILTERED_OUT: left_out},
        )
        added[max(*own, *seqs, *added) + 1] = report.as_envelope()
    for seq, one in added.items():
        one.v, one.seq = VERSION, seq
    return Part(sorted(seqs), added, left_out=left_out)


def lines_of(index: Index, part: Part) -> Iterator[bytes]:
    """Its lines, some at a time, without their blobs."""
    waiting = sorted(part.added)
    seqs = part.seqs
    for lines in packed_lines(index, {"after": seqs[0] - 1, "at": seqs[-1]}, seqs) if seqs else ():
        if due := bisect(waiting, last_seq_in(lines)):
            lines += encode_lines([part.added[seq] for seq in waiting[:due]])
            merged = sorted((line + b"\n" for line in lines.split(b"\n")[:-1]), key=last_seq_in)
            lines, waiting = b"".join(merged), waiting[due:]
        yield lines
    if waiting:
        yield encode_lines([part.added[seq] for seq in waiting])


def _types_read() -> dict[str, list[str]]:
    """The views say which events of an instance they read, so a new one is exported too."""
    views = catalog.views()
    of_turns = views["_cloudflare_turns"].event_types
    of_any = {
        one for view in views.values() if view.key == "instance_key" for one in view.event_types
    }
    return {"turn_types": of_turns, "instance_types": sorted(of_any.difference(of_turns))}


def _stand_ins(rows: Iterable[dict[str, Any]]) -> Iterator[tuple[int, Envelope]]:
    """An instance that is not in the export does not give its name either."""
    numbers: dict[tuple[str, str], int] = {}
    for row in rows:
        agent, name = row["agent"], row["name"]
        if not row["is_known"] and (agent or name):
            agent, name = _UNNAMED_AGENT, str(numbers.setdefault((agent, name), len(numbers) + 1))
        payload = {"evictedWork": sorted(row["evicted_work"])} if row["evicted_work"] else {}
        yield row["seq"], envelope("devtools:omitted", agent, name, payload, row["ms"])


def _numbers(listed: str | None) -> set[int]:
    return set(map(int, listed.split(","))) if listed else set()
