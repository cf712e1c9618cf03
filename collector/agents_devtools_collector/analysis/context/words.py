"""Name the parts of a call, for the summaries of findings."""

from collections import Counter
from heapq import nlargest

from agents_devtools_collector.analysis.context.calls import StoredCall
from agents_devtools_collector.conversation.history import with_tool_names

_GROUPS = {
    "system": "the system prompt", "tools": "the tool definitions", "user": "the user's messages",
    "assistant": "the model's own messages", "tool": "tool results",
    "stored": "what the provider has stored", "unlogged": "what the log leaves out",
}  # fmt: skip


def largest(call: StoredCall) -> str | None:
    """Such as: the results of "search" (about 9,000 tokens), the system prompt (about 800)."""
    return _listed(_sizes(call), 3)


def growth(first: StoredCall, last: StoredCall) -> str | None:
    return _listed(_sizes(last) - _sizes(first), 1) if first.parts.count else None


def _sizes(call: StoredCall) -> Counter[str]:
    scale = call.scale
    sizes: Counter[str] = Counter()
    for part, name in with_tool_names(call.parts):
        group = _GROUPS[part.role]
        if part.is_media:
            group = f"the {name}s"
        elif part.role == "tool" and name:
            group = f'the results of "{name[:80]}"'
        sizes[group] += round(part.tokens * scale)
    by_tool = {group: size for group, size in sizes.items() if group.startswith("the results of")}
    # Many small tools say more as one figure.
    if len(by_tool) > 3 and max(by_tool.values()) * 4 < sum(by_tool.values()):
        sizes[_GROUPS["tool"]] += sum(sizes.pop(group) for group in by_tool)
    return sizes


def _listed(sizes: Counter[str], most: int) -> str | None:
    groups = nlargest(most, sizes, key=sizes.__getitem__)
    return (
        ", ".join(f"{one} (about {int(float(f'{sizes[one]:.2g}')):,} tokens)" for one in groups)
        or None
    )
