"""The views, read from `views/*.sql`.

A file's leading comment describes the view and each of its columns. Names that start with `_`
are private. With `@per` the view is *kept*: its SELECT reads `changed`, which holds every event
(of the `@reads` types, if any are named) for each `@per` key that new events touched. Its result
replaces the rows of those keys in a table. The variable `oldest_seq` is where those events begin.
`@lasting` says that its keys live long, so that building it in stages would redo them at each.
"""

import re
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

_HERE = Path(__file__).parent
_COMMENT = re.compile(r"--.*")
_COLUMN = re.compile(r"(\w+): (.*)")


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    description: str
    columns: dict[str, str]
    per: str | None
    reads: frozenset[str]
    is_lasting: bool

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def table(self) -> str:
        """Where a kept view's rows are."""
        return f"_kept_{self.name}" if self.is_public else self.name


@cache
def sql_file(path: str) -> str:
    return _HERE.joinpath(*path.split("/")).read_text(encoding="utf-8")


@cache
def sql_names(folder: str) -> list[str]:
    return sorted(entry.name.removesuffix(".sql") for entry in _HERE.joinpath(folder).iterdir())


@cache
def views() -> dict[str, View]:
    """Every view, each after those that it reads."""
    paths = sorted(_HERE.glob("views/**/*.sql"))
    parsed = {path.stem: parse(path.stem, path.read_text("utf-8")) for path in paths}
    uses = {
        name: sorted(_sources(view.sql) & parsed.keys() - {name}) for name, view in parsed.items()
    }
    return {name: parsed[name] for name in TopologicalSorter(uses).static_order()}


def public_views() -> list[View]:
    return sorted((view for view in views().values() if view.is_public), key=lambda v: v.name)


def views_behind(sql: str) -> list[View]:
    """The views that `sql` may read, directly or not, each after those that it reads."""
    needed = set(re.findall(r"\w+", sql.lower()))
    for name, view in reversed(views().items()):
        if name in needed:
            needed |= _sources(view.sql)
    return [view for name, view in views().items() if name in needed]


def sources(sql: str) -> str:
    """The names that our own `sql` reads from, without the columns that are spelt like views."""
    return " ".join(_sources(sql))


@cache
def _sources(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b(?:from|join)\s+(\w+)", _COMMENT.sub("", sql)))


def parse(name: str, sql: str) -> View:
    header = re.match(r"(?:--.*\n)*", sql)
    comment = re.sub(r"\n--   +", " ", header[0] if header else "")
    prose: list[str] = []
    columns: dict[str, str] = {}
    directives: dict[str, list[str]] = {"@per": [], "@reads": []}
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
    per = next(iter(directives["@per"]), None)
    reads = frozenset(directives["@reads"])
    return View(name, sql, description, columns, per, reads, "@lasting" in directives)
