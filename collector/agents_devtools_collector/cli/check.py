"""Print the findings, like a linter."""

from collections import Counter
from collections.abc import Collection

import click
import msgspec

from agents_devtools_collector.base.selection import EVERYTHING, Selection
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.data import open_data
from agents_devtools_collector.reports import findings as text
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.settings import Settings
from agents_devtools_collector.sql.rulebook import BROKEN_RULE, built_in_rules, read_rules

_MOST_OF_A_RULE = 20
_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
_NOTHING_TO_CHECK = (
    "The check fails because there is no agent activity to check. {} "
    "If none is expected, give --fail-on never."
)
_FOR_A_HOOK = (
    "Start the agent with `agents-devtools run -- COMMAND`, or see that it calls "
    "devtools() and reaches the collector."
)
_FOR_A_SELECTION = "Widen --since, --until or --agent."


def run_check(
    files: tuple[str, ...],
    url: str | None,
    settings: Settings,
    selection: Selection,
    style: str,
    fail_on: str,
    ignore: tuple[str, ...],
) -> bool:
    """Print the findings, and return whether the check passes."""
    if files:  # a collector may have rules that we do not know
        _check_rule_names(ignore, settings)
    with open_data(files, url, settings, selection) as data:
        [totals] = data.read("diagnosis", {"settled": True})
    found = [one for one in totals.pop("findings") if one["rule"] not in ignore]
    is_idle = fail_on != "never" and not totals["has_activity"]
    passed = fail_on == "never" or not (is_idle or text.at_least(fail_on, found))
    if style == "json":
        report = {"passed": passed, "summary": totals, "findings": found}
        click.echo(printable(msgspec.json.encode(report).decode()))
    else:
        _print_findings(found, totals)
    if is_idle:
        advice = _FOR_A_SELECTION if selection != EVERYTHING else _FOR_A_HOOK
        click.echo(_NOTHING_TO_CHECK.format(advice), err=True)
    return passed


def _print_findings(found: list[Row], totals: Row) -> None:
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


def _check_rule_names(ignored: Collection[str], settings: Settings) -> None:
    """Reject unknown rule names, since a misspelt one would silently ignore nothing."""
    known = {rule.name for rule in (*built_in_rules(), BROKEN_RULE, *read_rules(settings.rules))}
    if unknown := sorted(set(ignored) - known):
        raise click.UsageError(
            f"There is no rule {unknown[0]!r}. Choose from: {', '.join(sorted(known))}."
        )
