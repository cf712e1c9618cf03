"""Read the SQL files. A view's leading comment describes it and each of its columns.

Names that start with `_` are private. docs/architecture.md explains the `@` directives.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent
_COLUMN = re.compile(r"(\w+): (.*)")
_COMMENT_OR_TEXT = re.compile(r"--.*|'[^']*'")
_TABLE = re.compile(r"(?:from|join)(?<!distinct from)(?<!\w....)\s+(\w+)\b(?![(.])")
_CTE = re.compile(r"(?:with|recursive|,)\s+(\w++)(?: \([\w, ]*\))? as [a-z ]*\(")
# Each may use those before it.
_MACROS = ("time", "values", "text", "messages", "failures", "timing", "events")


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    description: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    directives: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def key(self) -> str | None:
        """The column of `_events` that a materialized view is grouped by; None for a plain view."""
        return f"{self.directives['@per'][0]}_key" if "@per" in self.directives else None

    @property
    def event_types(self) -> list[str]:
        """Those that a materialized view reads. None named means all."""
        return self.directives.get("@reads", [])


@cache
def sql_file(path: str) -> str:
    return (_HERE / path).read_text(encoding="utf-8")


@cache
def sql_files(pattern: str) -> dict[str, str]:
    """The text of each file that matches, by its name without `.sql`."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(_HERE.glob(pattern))}


def macros() -> str:
    return "".join(sql_file(f"macros/{topic}.sql") for topic in _MACROS)


@cache
def views() -> dict[str, View]:
    """Those of the files, and the union of the adapters that name each view with `@into`."""
    found = {name: parse(name, sql) for name, sql in sql_files("views/**/*.sql").items()}
    adapters: dict[str, list[str]] = {}
    for view in found.values():
        for union in view.directives.get("@into", ()):
            adapters.setdefault(union, []).append(f"from {view.name}")
    unions = (View(name, " union all by name ".join(parts)) for name, parts in adapters.items())
    return found | {view.name: view for view in unions}


def public_views() -> list[View]:
    return sorted((view for view in views().values() if view.is_public), key=lambda v: v.name)


@cache
def tables_in(select: str) -> frozenset[str]:
    """The tables and views that a SELECT of our own names after `from` or `join`.

    DuckDB's parser would take a tenth of a short command. A test holds this to what that finds.
    """
    code = _COMMENT_OR_TEXT.sub("", select)
    return frozenset(_TABLE.findall(code)).difference(_CTE.findall(code))


def views_behind(tables: Iterable[str]) -> list[View]:
    """The views among `tables` and all that those read, each after the ones that it reads."""
    found: dict[str, View] = {}

    def visit(names: Iterable[str]) -> None:
        for name in sorted(views().keys() & names):
            if name not in found:
                visit(tables_in(views()[name].sql))
                found[name] = views()[name]

    visit(tables)
    return list(found.values())


def parse(name: str, sql: str) -> View:
    header = re.match(r"(?:--.*\n)*", sql)
    comment = re.sub(r"\n--   +", " ", header[0] if header else "")
    prose: list[str] = []
    columns: dict[str, str] = {}
    directives: dict[str, list[str]] = {}
    for line in (line[3:] for line in comment.splitlines()):
        if line.startswith("@"):
            directive, *words = line.split()
            directives.setdefault(directive, []).extend(words)
        elif column := _COLUMN.fullmatch(line):
            columns[column[1]] = column[2]
        else:
            prose.append(line)
    paragraphs = "\n".join(prose).strip().split("\n\n")
    description = "\n\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)
    return View(name, sql, description, columns, directives)
