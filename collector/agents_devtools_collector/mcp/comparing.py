"""The replies of the tool `compare`."""

from collections.abc import Iterator

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.conversation.text_diff import marked
from agents_devtools_collector.mcp.replay_commands import note_lines, replay_notes
from agents_devtools_collector.mcp.replies import LONGEST_ITEM, as_json, page
from agents_devtools_collector.mcp.source import Source
from agents_devtools_collector.reports import diff_text
from agents_devtools_collector.reports.batch import batch_table
from agents_devtools_collector.reports.differences import in_words
from agents_devtools_collector.reports.differing import compare, one_step, side_of
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.steps import label

_ROWS = 25


def of_batches(before: Source, after: Source, skip: int) -> str:
    first, second = side_of(before.data), side_of(after.data)
    if not (first.runs or second.runs):
        raise InputError("Neither side holds a run.")
    table = batch_table(first, second)
    summary, rows = table["summary"], table["rows"][skip : skip + _ROWS]
    heading = [
        *diff_text.summary_lines(table),
        after.way_in(withFile=before.session),
        "Rows are worst first. For a row's steps, give its `before_run` and `after_run`.",
        *diff_text.shared_lines(summary, "the steps of any row have it whole"),
    ]
    notes = [
        replay_notes(source, (row[side] and row[side]["run_id"] for row in rows))
        for source, side in ((before, "before"), (after, "after"))
    ]
    lines = (as_json(dict(_members(row, notes))) for row in rows)
    return page("\n".join(heading), lines, skip, len(table["rows"]))


def _members(row: Row, notes: list[dict[str, Row]]) -> Iterator[tuple[str, object]]:
    yield from ((name, row[name]) for name in ("outcome", "paired_by", "input") if row[name])
    for side, of_runs in zip(("before", "after"), notes, strict=True):
        if cell := row[side]:
            yield f"{side}_run", cell["run_id"]
            if row["outcome"] != "same":
                yield side, diff_text.cell_text(cell | {"words": [("same", marked(cell["words"]))]})
            yield from (
                (f"{side}_{name}", text) for name, text in of_runs.get(cell["run_id"], {}).items()
            )


def of_runs(before: Source, old: str, after: Source, new: str, skip: int) -> str:
    result = compare(side_of(before.data, old), side_of(after.data, new), in_words)
    [compared] = result["runs"]
    is_one_source = before.files == after.files
    route: dict[str, str | None] = {"run": new}
    if is_one_source or before.session:
        route |= {"pane": "compare", "with": f"{'own' if is_one_source else 'other'}:{old}"}
        route |= {"withFile": None if is_one_source else before.session}
    heading = [
        *diff_text.pair_heading(compared),
        *["The same steps."] * result["same"],
        *diff_text.total_lines(result["before"], result["after"]),
        *(f"Before: {line}" for line in note_lines(replay_notes(before, [old]).get(old))),
        *(f"After: {line}" for line in note_lines(replay_notes(after, [new]).get(new))),
        after.way_in(**route),
    ]
    steps = [] if result["same"] else compared["steps"]
    items = [
        "\n".join([line, *diff_text.detail_lines(step, f"step={number} shows everything")])
        for number, (step, line) in enumerate(
            zip(steps, diff_text.step_headings(steps), strict=True), 1
        )
    ]
    return page("\n".join(heading), items[skip:], skip, len(items))


def of_a_step(before: Source, old: str, after: Source, new: str, number: int, skip: int) -> str:
    found = one_step(side_of(before.data, old), side_of(after.data, new), number - 1)
    step = in_words(found, set(), is_whole=True)
    lines = [*filter(None, [step["input"]]), *map(diff_text.difference_line, step["differences"])]
    # A long line goes on in the next item, so that none of it is cut.
    items = [
        one[at : at + LONGEST_ITEM] for one in lines for at in range(0, len(one), LONGEST_ITEM)
    ]
    return page(f"Step {number}, {label(step)} ({step['change']})", items[skip:], skip, len(items))
