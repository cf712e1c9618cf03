"""Rewrite the parts of docs/sql.md and docs/findings.md that the SQL files' own comments give."""

import json
from pathlib import Path
from textwrap import fill

from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, SEVERITIES, built_in_rules
from agents_devtools_protocol.wire.billed import patterns_for_javascript


def _views() -> list[str]:
    return [
        f"\n## `{view.name}`\n\n{view.description}\n\n| Column | Meaning |\n|---|---|\n"
        + "".join(f"| `{name}` | {meaning} |\n" for name, meaning in view.columns.items())
        for view in catalog.public_views()
    ]


def _rules() -> list[str]:
    def paragraph(text: str) -> str:
        return fill(text, 100, break_on_hyphens=False)

    rules = sorted(built_in_rules(), key=lambda rule: SEVERITIES.index(rule.severity))
    return [
        f"\n### `{rule.name}`\n\n"
        f"{paragraph(f'**{rule.title}** ({rule.severity}). {rule.fires_when}')}\n\n"
        f"{paragraph(f'Advice: {rule.advice}')}\n"
        for rule in (*rules, BROKEN_RULE)
    ]


def current_pages() -> dict[Path, str]:
    pages = {}
    for name, sections in (("sql.md", _views()), ("findings.md", _rules())):
        path = Path(__file__).with_name(name)
        introduction, marker, _ = path.read_text(encoding="utf-8").partition("-->\n")
        pages[path] = introduction + marker + "".join(sections)
    endpoints = Path(__file__).parents[1] / "client/js/src/wire/endpoints.json"
    return pages | {endpoints: json.dumps(patterns_for_javascript(), indent=2) + "\n"}


if __name__ == "__main__":
    for path, text in current_pages().items():
        path.write_text(text, encoding="utf-8")
