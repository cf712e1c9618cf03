"""What became of each input of a batch, and the sum of that."""

from collections import Counter

from agents_devtools_collector.reports.figures import Row

_WORST_FIRST = (
    "now_failing", "status_changed", "answer_changed", "now_passing", "still_failing",
    "only_before", "only_after", "steps_changed", "answer_unknown", "same",
)  # fmt: skip
FAILED = ("error", "interrupted")
_WITHOUT_AN_ANSWER = (*FAILED, "unanswered", "cancelled")


def answer_changed(before: Row, after: Row) -> bool | None:
    """None if an answer was not recorded, or may yet come. One that appears or goes is a change."""
    for run in before, after:
        has_one = run["status"] == "ok" and run["answer_digest"] is not None
        if not (has_one or run["status"] in _WITHOUT_AN_ANSWER):
            return None
    old, new = (answer_of(run) and run["answer_digest"] for run in (before, after))
    return bool(old != new)


def answer_of(run: Row) -> str | None:
    """The last reply of an unanswered run only asked for a tool."""
    return None if run["status"] == "unanswered" else run["answer"]


def outcome_of(compared: Row, has_own_changes: bool) -> str:
    if not (compared["before"] and compared["after"]):
        return "only_before" if compared["before"] else "only_after"
    old, new = compared["before"]["status"], compared["after"]["status"]
    if old == "ok" and new in FAILED:
        return "now_failing"
    if old in FAILED and new in (*FAILED, "ok"):
        return "now_passing" if new == "ok" else "still_failing"
    if old != new:
        return "status_changed"
    if compared["answer_changed"]:
        return "answer_changed"
    if has_own_changes:
        return "steps_changed"
    return "answer_unknown" if compared["answer_changed"] is None else "same"


def tally(runs: list[Row]) -> Row:
    outcomes = Counter(one["outcome"] for one in runs)
    paired = [one for one in runs if one["paired_by"]]
    bases = Counter(one["paired_by"] for one in paired)
    return {
        "paired": len(paired),
        "unpaired": len(runs) - len(paired),
        "answers_changed": sum(one["answer_changed"] is True for one in paired),
        "now_failing": outcomes["now_failing"],
        "now_passing": outcomes["now_passing"],
        "answers_unknown": sum(one["answer_changed"] is None for one in paired),
        "paired_by_likeness": bases["likeness"],
        "paired_by_order": bases["order"],
        "outcomes": {name: outcomes[name] for name in _WORST_FIRST},
    }


def worst_first(runs: list[Row]) -> list[Row]:
    return sorted(runs, key=lambda one: _WORST_FIRST.index(one["outcome"]))
