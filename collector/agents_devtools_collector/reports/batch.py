"""Before and after for a batch, as a table with a row for each input."""

from collections import Counter
from collections.abc import Iterator

from agents_devtools_collector.conversation.text_diff import Stretch, shared_ends, word_changes
from agents_devtools_collector.reports.differences import described
from agents_devtools_collector.reports.differing import compare
from agents_devtools_collector.reports.figures import Row, shortened
from agents_devtools_collector.reports.outcomes import FAILED, worst_first
from agents_devtools_collector.reports.particulars import Prompts

_LONGEST = 240
_ANSWERS_AT_ONCE = 200
_HEAD = 2_000  # as much of an answer as `compared_runs` gives


def batch_table(first: Prompts, second: Prompts, is_whole: bool = False) -> Row:
    """`is_whole` shows the shared changes in full."""
    result = compare(first, second)
    runs = worst_first(result["runs"])
    labels = _labels(first), _labels(second)
    rows = []
    for number, (one, words) in enumerate(zip(runs, _answers(first, second, runs), strict=True), 1):
        old, new = one["before"], one["after"]
        rows.append({
            "row": number, "outcome": one["outcome"], "paired_by": one["paired_by"],
            "input": labels[1][new["run_id"]] if new else labels[0][old["run_id"]],
            "before": old and _cell(old, words, "new"), "after": new and _cell(new, words, "gone"),
        })  # fmt: skip
    shared = [
        {"what": one["what"], "pairs": one["pairs"]} | described(one, is_whole)
        for one in result["summary"]["shared"]
    ]
    whole = {name: result[name] for name in ("same", "before", "after")}
    return whole | {"summary": result["summary"] | {"shared": shared}, "rows": rows}


def _cell(run: Row, words: list[Stretch], left_out: str) -> Row:
    """`words` are those of its error if it failed, and else of its answer."""
    if run["status"] in FAILED or not words:
        text = run["error"] or run["answer"] if run["status"] != "ok" else run["answer"]
        words = [("same", shortened(text, _LONGEST))] if text else []
    own = [one for one in words if one[0] != left_out]
    return {"run_id": run["run_id"], "status": run["status"], "edited": run["edited"], "words": own}


def _answers(first: Prompts, second: Prompts, runs: list[Row]) -> Iterator[list[Stretch]]:
    """How the answers of each pair differ, however late in them that is."""
    for start in range(0, len(runs), _ANSWERS_AT_ONCE):
        some = runs[start : start + _ANSWERS_AT_ONCE]
        changed = [one for one in some if one["outcome"] == "answer_changed"]
        old, new = _whole(first, changed, "before"), _whole(second, changed, "after")
        for one in some:
            if one["outcome"] == "answer_changed":
                words, _ = word_changes(old[one["before"]["run_id"]], new[one["after"]["run_id"]])
                yield words[:12] + [("same", "…")] * (len(words) > 12)
            else:
                yield []


def _whole(side: Prompts, pairs: list[Row], name: str) -> dict[str, str]:
    answers = {one[name]["run_id"]: one[name]["answer"] or "" for one in pairs}
    if long := [run_id for run_id, answer in answers.items() if len(answer) == _HEAD]:
        rows = side.data.read("run_answers", {"runs": long, "settled": True})
        answers |= {row["run_id"]: row["answer"] for row in rows}
    return answers


def _labels(side: Prompts) -> dict[str, str]:
    """Each run's input, from where it parts from the others. Where prompts are equal, what else
    is particular to the run follows."""
    prompts = {run["run_id"]: run["input"] or "" for run in side.runs}
    counts = Counter(prompts.values())
    alike = {side.digest(run): run for run in side.runs if counts[run["input"] or ""] > 1}
    others = {}
    for (digest, run), lines in zip(alike.items(), side.own_lines([*alike.values()]), strict=True):
        others[digest] = next((one for one in lines if one not in (run["input"] or "")), "")
    prompt_start, other_start = _usual_start([*counts]), _usual_start([*others.values()])
    labels = {}
    for run in side.runs:
        label = _after(prompt_start, prompt := prompts[run["run_id"]])
        if counts[prompt] > 1 and (other := _after(other_start, others[side.digest(run)])):
            label = f"{other} · {label}" if label else other
        labels[run["run_id"]] = shortened(label or run["name"] or run["run_id"], _LONGEST)
    return labels


def _usual_start(texts: list[str]) -> str:
    """What most of them begin with, less its last word, which may name what follows."""
    if len(ordered := sorted(texts)) < 2:
        return ""
    edge = (len(ordered) - 1) // 5
    start = ordered[edge][: shared_ends(ordered[edge], ordered[-1 - edge])[0]]
    kept = start.rfind(" ", max(len(start) - 20, 0), max(start.rfind(" "), 0)) + 1
    return start[: kept or len(start) - 8] if len(start) > 20 else ""


def _after(start: str, text: str) -> str:
    return f"…{text[len(start) :]}" if start and text.startswith(start) else text
