"""Rewrite the part of docs/sql.md that the views' own comments give."""

from pathlib import Path

from agents_devtools_collector.sql import catalog

PAGE = Path(__file__).with_name("sql.md")


def current_page() -> str:
    introduction, marker, _ = PAGE.read_text(encoding="utf-8").partition("-->\n")
    sections = [
        f"\n## `{view.name}`\n\n{view.description}\n\n| Column | |\n|---|---|\n"
        + "".join(f"| `{name}` | {meaning} |\n" for name, meaning in view.columns.items())
        for view in catalog.public_views()
    ]
    return introduction + marker + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
