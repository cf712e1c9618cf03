"""The rules behind `findings`: ours in `rules/*.sql`, and those in a user's folder.

A file's leading comment says when the rule fires, and gives its `title`, `severity` and `advice`.
Its SELECT gives a row for each occurrence, with the columns of `Occurrence`.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sql import catalog

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # worst first

_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class Occurrence(msgspec.Struct, forbid_unknown_fields=True):
    summary: str
    evidence: list[_Whole]
    instance: str | None = None
    run_id: str | None = None
    schedule_ids: list[str] | None = None
    group_key: str | None = None
    severity: Severity | None = None
    advice: str | None = None
    wasted_ms: _Amount | None = None
    wasted_tokens: _Whole | None = None
    wasted_usd: _Amount | None = None


@dataclass(frozen=True)
class Rule:
    name: str
    title: str
    severity: str
    fires_when: str
    advice: str
    sql: str = ""
    fault: str | None = None  # why it cannot run


BROKEN_RULE = Rule(
    "broken-rule",
    "One of your rules did not run",
    "warning",
    "A file in the `--rules` folder cannot be read, is refused, fails or runs out of time.",
    "Correct the file that is named. Until then, what it looks for goes unreported.",
)


@cache
def built_in_rules() -> list[Rule]:
    return [_parse(name, sql) for name, sql in catalog.sql_files("rules/*.sql").items()]


def read_rules(folder: Path | None) -> list[Rule]:
    """Raises InputError if the folder cannot be listed. A bad file gives a rule with a `fault`."""
    if folder is None:
        return []
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".sql")
    except OSError as error:
        raise InputError(f"Cannot read the rules in {folder}: {error.strerror}.") from None
    return [_read(path) for path in paths if not path.name.startswith(".")]


def _read(path: Path) -> Rule:
    name = path.stem.encode(errors="replace").decode()
    if name in {rule.name for rule in (*built_in_rules(), BROKEN_RULE)}:
        return _broken(name, "A built-in rule has that name.")
    try:
        return _parse(name, path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        return _broken(name, f"It cannot be read: {error.strerror}.")
    except UnicodeError:
        return _broken(name, "It is not UTF-8 text.")


def _parse(name: str, sql: str) -> Rule:
    header = catalog.parse(name, sql.lstrip())
    fields = header.columns
    severity = fields.get("severity", "warning").strip()
    if severity not in SEVERITIES:
        return _broken(name, f"Its severity is {severity!r}. Use one of: {', '.join(SEVERITIES)}.")
    advice = fields.get("advice") or header.description or f"See the rule in {name}.sql."
    return Rule(name, fields.get("title", name), severity, header.description, advice, sql)


def _broken(name: str, fault: str) -> Rule:
    return Rule(name, name, "warning", "", "", fault=fault)
