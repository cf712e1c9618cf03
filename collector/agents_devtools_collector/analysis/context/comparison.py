"""What changed since the previous call, for the inspector."""

from collections import Counter

from agents_devtools_collector.analysis.context.breaks import Pair
from agents_devtools_collector.analysis.context.calls import StoredCall
from agents_devtools_collector.conversation.diff import Change
from agents_devtools_collector.conversation.history import with_tool_names
from agents_devtools_collector.conversation.text_diff import excerpts, word_changes
from agents_devtools_protocol.values import Object, as_text

_MOST_LISTED = 30
_LONGEST_TEXT = 20_000
_NOT_MESSAGES = ("tools", "stored", "unlogged")


def comparison(pair: Pair) -> Object:
    """An added message is only named in `new`, by its place in the input."""
    earlier, call = pair.earlier, pair.call
    numbers, names = _message_numbers(call), dict(with_tool_names(earlier.history))
    old_numbers = _message_numbers(earlier)
    messages = [(one, 0, 0) for one in pair.system]
    messages += [(one, earlier.system.count, call.system.count) for one in pair.history]
    listed: list[Object] = []
    for change, old_start, new_start in messages:
        if change.how != "added" and len(listed) < _MOST_LISTED:
            was = old_numbers[old_start + change.old_place]
            now = numbers[new_start + change.new_place] if change.new else None
            name = change.message.name or names.get(change.old or change.message)
            listed.append(_described(call, change) | {"name": name, "was": was, "now": now})
    settings = [
        [name, *excerpts(as_text(before), as_text(after))]
        for name in {**earlier.settings, **call.settings}
        if (before := earlier.settings.get(name)) != (after := call.settings.get(name))
    ]
    models = earlier.row.model, call.row.model
    return {
        "seq": earlier.row.seq,
        "run_id": earlier.row.run_id,
        "model": models if all(models) and models[0] != models[1] else None,
        "settings": settings if b"null" not in (earlier.request, call.request) else [],
        "tools": [_described(call, one) for one in pair.tools[:_MOST_LISTED]],
        "tool_changes": len(pair.tools),
        "messages": listed,
        "counts": Counter(one.how for one, _, _ in messages),
        "new": [numbers[start + one.new_place] for one, _, start in messages if one.how == "added"],
    }


def part_shown(call: StoredCall, position: int) -> Object | None:
    """The part at a `position` of `context_parts`."""
    parts = list(with_tool_names(call.parts))
    if not 1 <= position <= len(parts):
        return None
    part, name = parts[position - 1]
    messages = [one for one, _ in parts[:position] if one.role not in _NOT_MESSAGES]
    is_message = part.role not in _NOT_MESSAGES
    has_text = part.item and not part.is_media
    return {
        "kind": part.role,
        "name": name,
        "characters": part.characters,
        "tokens": round(part.tokens * call.scale),
        "message": sum(one.place == 0 for one in messages) - 1 if is_message else None,
        "text": call.reader.text_of(part)[:_LONGEST_TEXT] if has_text else None,
    }


def _message_numbers(call: StoredCall) -> list[int]:
    """For each part of the instructions and the history, its place in the input."""
    numbers, number = [], -1
    for tree in (call.system, call.history):
        for part in tree:
            numbers.append(number := number + (part.place == 0))
    return numbers


def _described(call: StoredCall, change: Change) -> Object:
    old, new, part = change.old, change.new, change.message
    words = None
    if change.how == "edited" and old and new and not (old.is_media or new.is_media):
        words, _ = word_changes(call.reader.text_of(old), call.reader.text_of(new))
    described = {"how": change.how, "kind": part.role, "name": part.name, "preview": part.preview}
    return described | {"words": words}
