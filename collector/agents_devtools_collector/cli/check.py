"""Print the findings, like a linter."""

from collections import Counter
from collections.abc import Collection

import click
import msgspec

from agents_devtools_collector.base.selection import Selection
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.data import open_data
from agents_devtools_collector.reports import findings as text
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, built_in_rules, read_rules

_MOST_OF_A_RULE = 20
_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def run_check(
    files: tuple[str, ...],
    url: str | None,
    settings: Settings,
    selection: Selection,
    style: str,
    fail_on: str,
    ignore: tuple[str, ...],
) -> bool:
    """Whether the data passes."""
    if files:  # a collector may have rules that we do not know
        _check_rule_names(ignore, settings)
    with open_data(files, url, settings, selection) as data:
        [totals] = data.read("diagnosis", {"settled": True})
    found = [one for one in totals.pop("findings") if one["rule"] not in ignore]
    passed = fail_on == "never" or not text.at_least(fail_on, found)
    if style == "json":
        report = {"passed": passed, "summary": totals, "findings": found}
        click.echo(printable(msgspec.json.encode(report).decode()))
        return passed
    found = text.across_instances(found)
    printed: Counter[str] = Counter()
    for one in found:
        printed[one["rule"]] += 1
        if printed[one["rule"]] > _MOST_OF_A_RULE:
            continue
        severity = click.style(one["severity"], fg=_COLOURS[one["severity"]], bold=True)
        click.echo(f"{severity}  {click.style(text.heading(one), bold=True)}")
        click.echo("".join(f"  {line}\n" for line in text.details(one)))
    for rule, count in printed.items():
        if count > _MOST_OF_A_RULE:
            more = f"{count - _MOST_OF_A_RULE:,} more of {printable(rule)}"
            click.echo(f"{more} are not shown. --format json lists them all.\n")
    click.echo(f"{text.verdict(found, totals)} in {text.overview(totals)}.")
    for caveat in text.caveats(totals):
        click.echo(caveat)
    return passed


def _check_rule_names(ignored: Collection[str], settings: Settings) -> None:
    """A misspelt name would ignore nothing, and say nothing."""
    known = {rule.name for rule in (*built_in_rules(), BROKEN_RULE, *read_rules(settings.rules))}
    if unknown := sorted(set(ignored) - known):
        raise click.UsageError(
            f"There is no rule {unknown[0]!r}. Choose from: {', '.join(sorted(known))}."
        )
