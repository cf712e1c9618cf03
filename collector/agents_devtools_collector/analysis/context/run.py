"""The context of a whole run: its parts, each once, and what they came to over all its calls."""

from collections import defaultdict
from collections.abc import Hashable
from heapq import nlargest

from agents_devtools_collector.analysis.context.calls import Call
from agents_devtools_collector.analysis.context.parts import Part
from agents_devtools_collector.analysis.context.trees import Node, parts_in
from agents_devtools_protocol.values import Object

_MOST_LISTED = 8


class Usage:
    """Of a node or a part, over the run."""

    __slots__ = ("calls", "last", "offset", "scale", "thing")

    def __init__(self, thing: Node | Part) -> None:
        self.thing = thing
        self.calls = 0
        self.scale = 0.0  # the sum of those calls' scales
        self.last = -1  # the latest call that carried it,
        self.offset = 0  # and how many parts came before it there

    def add(self, calls: int, scale: float, last: int, offset: int) -> None:
        self.calls += calls
        self.scale += scale
        if last > self.last:
            self.last, self.offset = last, offset


class RunContext:
    def __init__(self, calls: list[Call]) -> None:
        """Each node passes its sums on to its children, so none is visited twice."""
        self._calls = calls
        self._nodes: dict[int, Usage] = {}
        self._parts: dict[int, Usage] = {}
        self._by_height: dict[int, list[Usage]] = defaultdict(list)
        for number, call in enumerate(calls):
            self._usage(call.parts).add(1, call.scale, number, 0)
        for height in range(max(self._by_height, default=0), 0, -1):
            for above in self._by_height[height]:
                offset = above.offset
                for child in above.thing.children if isinstance(above.thing, Node) else ():
                    self._usage(child).add(above.calls, above.scale, above.last, offset)
                    offset += child.count if isinstance(child, Node) else 1
        self._used = [
            (one.thing, one) for one in self._parts.values() if isinstance(one.thing, Part)
        ]
        self._names = {
            asked.id: asked.name for part, _ in self._used if part.said for asked in part.said.calls
        }

    def drawing(self) -> Object:
        """In `nodes`, a child is the number of a node, or else -1 less that of a part."""
        nodes = {digest: number for number, digest in enumerate(self._nodes)}
        parts = {digest: ~number for number, digest in enumerate(self._parts)}
        return {
            "roots": [nodes[call.parts.digest] for call in self._calls],
            "nodes": [
                [(nodes if isinstance(one, Node) else parts)[one.digest] for one in node.children]
                for node in (usage.thing for usage in self._nodes.values())
                if isinstance(node, Node)
            ],
            "parts": [
                [_shown_kind(part), self._name(part), round(part.tokens, 1), part.preview[:60]]
                for part, _ in self._used
            ],
        }

    def kinds(self) -> dict[str, int]:
        totals: dict[str, float] = defaultdict(float)
        for part, usage in self._used:
            totals[_shown_kind(part)] += part.tokens * usage.scale
        return {kind: round(tokens) for kind, tokens in totals.items()}

    def costliest(self) -> list[Object]:
        """The versions of a system prompt or of a tool count as one part."""
        groups: dict[Hashable, list[tuple[Part, Usage]]] = defaultdict(list)
        for part, usage in self._used:
            version_of = {
                "system": usage.offset,
                "tools": part.name,
                "stored": None,
                "unlogged": None,
            }
            groups[part.kind, version_of.get(part.kind, part.digest)].append((part, usage))
        return self._largest(groups)

    def results(self) -> list[Object]:
        """All that each tool gave."""
        groups: dict[Hashable, list[tuple[Part, Usage]]] = defaultdict(list)
        for part, usage in self._used:
            if part.kind == "tool":
                groups[self._name(part)].append((part, usage))
        return self._largest(groups)

    def unused_tools(self, chains: list[list[Call]], ran: list[str]) -> list[Object]:
        """Those that one agent was offered in each of its calls, and that nobody called."""
        used = {*ran, *self._names.values()}
        for call in self._calls:
            used |= {*call.hosted, *(one.name for one in (call.said.calls if call.said else ()))}
        always: set[str | None] = set()
        for chain in chains:
            offers = {call.tools.digest: call.tools for call in chain if call.tools.count}
            names = [{part.name for part in parts_in(one)} for one in offers.values()]
            always |= set.intersection(*names) if names else set()
        plain = tuple(map(_plain, used))
        groups: dict[Hashable, list[tuple[Part, Usage]]] = defaultdict(list)
        for part, usage in self._used:
            if part.kind == "tools" and part.name in always and _plain(part.name) not in plain:
                groups[part.name].append((part, usage))
        return self._largest(groups, len(groups))

    def _largest(
        self, groups: dict[Hashable, list[tuple[Part, Usage]]], most: int = _MOST_LISTED
    ) -> list[Object]:
        totals = {
            key: sum(part.tokens * usage.scale for part, usage in group)
            for key, group in groups.items()
        }
        listed = []
        for key in nlargest(most, totals, key=totals.__getitem__):
            group = groups[key]
            part, usage = max(group, key=lambda one: one[0].tokens * one[1].scale)
            calls = sum(one.calls for _, one in group)
            listed.append({
                "kind": part.kind, "name": self._name(part), "preview": part.preview,
                "versions": len(group), "calls": calls, "tokens": round(totals[key] / calls),
                "total": round(totals[key]), "seq": self._calls[usage.last].row.seq,
                "position": usage.offset + 1,
            })  # fmt: skip
        return listed

    def _name(self, part: Part) -> str | None:
        return part.name or self._names.get(part.answers)

    def _usage(self, thing: Node | Part) -> Usage:
        known = self._nodes if isinstance(thing, Node) else self._parts
        if (usage := known.get(thing.digest)) is None:
            usage = known[thing.digest] = Usage(thing)
            if isinstance(thing, Node):
                self._by_height[thing.height].append(usage)
        return usage


def against_windows(calls: list[Object]) -> Object:
    """A list of prices can be out of date, and an account can have a larger window."""
    outgrown = {one["model"] for one in calls if (one["input_tokens"] or 0) > (one["window"] or 0)}
    calls = [one | {"window": None} if one["model"] in outgrown else one for one in calls]
    filled = (
        {"tokens": one["input_tokens"], "window": one["window"]}
        for one in calls
        if one["input_tokens"] and one["window"]
    )
    fullest = max(filled, key=lambda one: one["tokens"] / one["window"], default=None)
    return {"calls": calls, "fullest": fullest}


def breaks_by_cause(calls: list[Object]) -> list[Object]:
    """The first miss of each cause, with the sums of all."""
    groups: dict[Hashable, list[Object]] = defaultdict(list)
    for call in calls:
        if miss := call["miss"]:
            key = miss["is_compaction"] or (miss["reason"], miss["cause"])
            groups[key].append(miss | {"seq": call["seq"]})
    listed = []
    for group in groups.values():
        costs = [one["wasted_usd"] for one in group]
        listed.append(group[0] | {
            "calls": len(group), "missed_tokens": sum(one["missed_tokens"] for one in group),
            "wasted_usd": None if None in costs else sum(costs),
        })  # fmt: skip
    return sorted(listed, key=lambda one: -one["missed_tokens"])


def _shown_kind(part: Part) -> str:
    return "media" if part.is_media else part.kind


def _plain(name: str | None) -> str:
    """A provider's own tool is offered as `googleSearch` and reported as `google_search`."""
    return (name or "").lower().removesuffix("_preview").replace("_", "")
