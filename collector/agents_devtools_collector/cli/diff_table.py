"""Draw the rows of a batch as a table that fits the terminal."""

import shutil
from collections.abc import Iterator

import click
from rich.cells import cell_len, set_cell_size

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports.diff_text import OUTCOMES, cell_text
from agents_devtools_collector.reports.figures import Row

_COLOURS = {
    "now_failing": "red", "still_failing": "red", "status_changed": "yellow",
    "answer_changed": "yellow", "now_passing": "green",
}  # fmt: skip
_NARROWEST, _BEFORE_A_CHANGE = 16, 10


def table_lines(rows: list[Row]) -> Iterator[str]:
    cells = [
        [str(row["row"]), OUTCOMES[row["outcome"]], row["input"], *map(_answer, _sides(row))]
        for row in rows
    ]
    titles = ["Row", "Outcome", "Input", "Before", "After"]
    cells = [titles, *([printable(one.replace("\n", " ")) for one in line] for line in cells)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size((132, 0)).columns - sum(widths[:2]) - 2 * (len(titles) - 1)
    # A column that needs less than its share leaves the rest to the others.
    for left, place in zip((3, 2, 1), sorted((2, 3, 4), key=widths.__getitem__), strict=True):
        widths[place] = min(widths[place], max(room // left, _NARROWEST))
        room -= widths[place]
    lines = [list(map(_fitted, line, widths)) for line in cells]
    yield click.style("  ".join(lines[0]).rstrip(), bold=True)
    for row, line in zip(rows, lines[1:], strict=True):
        line[1] = click.style(line[1], fg=_COLOURS.get(row["outcome"]))
        yield "  ".join(line).rstrip()


def _sides(row: Row) -> list[Row | None]:
    """The two cells of a row. Changed answers are cut to begin near their first difference."""
    old, new = row["before"], row["after"]
    if row["outcome"] != "answer_changed" or old["words"][:1] != new["words"][:1]:
        return [old, new]
    side, shared = next(iter(old["words"]), ("same", ""))
    if len(shared) > 2 * _BEFORE_A_CHANGE:
        shared = "…" + shared[-_BEFORE_A_CHANGE:]
    return [one | {"words": [(side, shared), *one["words"][1:]]} for one in (old, new)]


def _answer(cell: Row | None) -> str:
    return cell_text(cell) or "–"


def _fitted(text: str, width: int) -> str:
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)
