"""Write the HTML report: one static page that describes a recording and embeds it."""

from pathlib import Path
from typing import BinaryIO

from agents_devtools_collector.reports import figures, findings, steps
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.sources.report import embedded
from agents_devtools_protocol import __version__
from agents_devtools_ui import render_report

_ROWS = 200
_RUNS_WITH_STEPS = 50
_LONGEST_TEXT = 400


def write_report(data: Data, packed: BinaryIO, path: Path, *, has_content: bool) -> None:
    """`packed` is the gzipped recording of `data`."""
    [totals] = data.read("diagnosis", {})
    totals["findings"] = findings.across_instances(totals["findings"])
    runs = data.read("run_outlines", {"limit": _ROWS, "longest": 2001, "troubled_first": True})
    page = render_report(
        totals=totals,
        runs=runs,
        where=steps.where,
        steps=steps.steps_of(data, runs[:_RUNS_WITH_STEPS], _LONGEST_TEXT + 1),
        **data.read("report_tables", {"limit": _ROWS})[0],
        most_rows=_ROWS,
        longest_text=_LONGEST_TEXT,
        has_content=has_content,
        version=__version__,
        figures=figures,
        words=findings,
    )
    body, closing_tag, rest = page.encode(errors="replace").rpartition(b"</body>")
    with path.open("wb") as file:
        file.write(body)
        file.writelines(embedded(packed))
        file.write(closing_tag + rest)
