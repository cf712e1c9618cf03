"""The Context view, in words."""

from collections.abc import Iterator

from agents_devtools_collector.conversation.text_diff import marked
from agents_devtools_collector.reports.figures import Row, count, counted, dollars, known_sum

_KINDS = {
    "system": "system prompt", "tools": "tool definition", "user": "user message",
    "assistant": "assistant message", "tool": "tool result", "media": "image or file",
    "stored": "content kept by the provider",
    "unlogged": "content that the log leaves out",
}  # fmt: skip
_REASONS = {
    "model": "the model changed", "tools": "the tools changed",
    "system": "the system prompt changed", "messages": "an earlier message changed",
    "settings": "a setting changed", "expired": "the cache expired",
    "lookback": "the cache marker was 20 or more blocks past the cached prefix",
    "unmarked": "the requests have no cache marker", "unknown": "the reason is unknown",
}  # fmt: skip
_RELATIONS = {
    "resumes": "This call goes on with the reply of that one.",
    "retries": "That call failed, and this one tries again.",
    "compacts": "The history was compacted.",
    "side call": "This is a side call, so its cache is not judged.",
}


def run_lines(context: Row, skipped: int) -> Iterator[str]:
    """`skipped` calls came before those of `context`."""
    calls, total = context["calls"], sum(context["kinds"].values())
    yield from _totals(calls, skipped)
    if fullest := context["fullest"]:
        used, window = fullest["tokens"], fullest["window"]
        yield f"The fullest call takes {used / window:.0%} of an input limit of {window:,} tokens."
    if compactions := [str(n) for n, one in enumerate(calls, skipped + 1) if one["is_compaction"]]:
        yield f"The history was compacted before these calls: {', '.join(compactions)}."
    numbers = {one["seq"]: n for n, one in enumerate(calls, skipped + 1)}
    for one in context["breaks"]:
        where = f"{counted(one['calls'], 'call')}, first call {numbers[one['seq']]}"
        yield f"Cache miss ({where}): {_miss(one)}"
    if not total:
        yield "The messages of these calls were not recorded."
        return
    shares = sorted(context["kinds"].items(), key=lambda one: -one[1])
    listed = ", ".join(f"{_KINDS[kind]} {tokens / total:.0%}" for kind, tokens in shares)
    yield f"Sizes of parts are estimates. Shares of all input: {listed}."
    for name, title in (
        ("costliest", "The parts that cost most (size times the calls that carried it)"),
        ("results", "All results, by tool"),
        ("unused", "Tools that were always offered and never used"),
    ):
        yield from [f"{title}:"] * bool(context[name])
        for part in context[name]:
            preview = name == "costliest" and part["kind"] != "tools" and part["preview"]
            yield (
                f"- {_named(part)}: about {part['tokens']:,} tokens, sent "
                f"{counted(part['calls'], 'time')}, {part['total']:,} in all "
                f"({part['total'] / total:.0%})" + f": {preview}" * bool(preview)
            )


def call_lines(answer: Row) -> Iterator[str]:
    if miss := answer["miss"]:
        yield f"Cache miss: {_miss(miss)}"
    if not (changes := answer["changes"]):
        yield "No earlier call of its conversation is known."
        return
    tally = ", ".join(f"{n:,} {how}" for how, n in changes["counts"].items()) or "no change"
    yield f"Messages since the previous call (in run {changes['run_id']}): {tally}."
    if note := _RELATIONS.get(changes["relation"]):
        yield note
    if models := changes["model"]:
        yield f"- model: {_became(*models)}"
    for name, before, after in changes["settings"]:
        yield f"- {name}: {_became(before, after)}"
    for one in (*changes["tools"], *changes["messages"]):
        words = marked(one["words"] or ())
        yield f"- {one['how']} {_named(one)}: {words or one['preview']}"


def _totals(calls: list[Row], skipped: int) -> Iterator[str]:
    def total(name: str) -> str:
        figure = known_sum(one[name] for one in calls)
        return "not reported" if figure is None else count(figure)

    yield f"{'The latest ' * bool(skipped)}{counted(len(calls), 'model call')}."
    yield f"Input tokens: {total('input_tokens')}. From the cache: {total('cached_tokens')}."


def _miss(miss: Row) -> str:
    reason = "the history was compacted" if miss["is_compaction"] else _REASONS[miss["reason"]]
    cost = f", {dollars(usd)} over the cached price" if (usd := miss["wasted_usd"]) else ""
    before, after = miss["text_before"], miss["text_after"]
    quote = f" {_became(before, after)}" * (before is not None)
    return f"{reason}; {counted(miss['missed_tokens'], 'token')} were sent again{cost}.{quote}"


def _became(before: str, after: str) -> str:
    return f'"{before}" became "{after}".'


def _named(part: Row) -> str:
    return _KINDS[part["kind"]] + f' "{part["name"]}"' * bool(part["name"])
