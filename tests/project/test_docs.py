import os
import re
import shlex
import shutil

import click
import pytest

from agents_devtools_collector.cli import cli
from agents_devtools_collector.sql import catalog
from agents_devtools_collector.sql.rulebook import built_in_rules
from docs.reference import current_pages
from tests import support
from tests.support import ROOT, Collector, capture, span

PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES += sorted((ROOT / "docs").glob("*.md"))
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def test_the_reference_of_views_and_rules_is_current():
    for path, text in current_pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `python -m docs.reference`"


@pytest.mark.parametrize("command", [cli, *cli.commands.values()], ids=lambda one: one.name)
def test_every_command_and_flag_has_help_and_is_in_the_manual(command):
    assert command.help
    assert f"agents-devtools {'' if command is cli else command.name}" in command.epilog
    assert command is cli or f"agents-devtools {command.name}" in MANUAL
    for option in command.params:
        if isinstance(option, click.Option) and option.name not in ("version", "help"):
            assert option.help
            assert max(option.opts, key=len) in MANUAL


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
    for target, anchor in links:
        assert (path := page.parent / (target or page.name)).exists(), target
        assert not anchor or anchor in anchors_of(path), (target, anchor)
    assert page == PAGES[0] or page.name in PAGES[0].read_text(encoding="utf-8")


def test_every_view_and_rule_is_in_the_manual():
    names = [view.name for view in catalog.public_views()]
    names += [rule.name for rule in built_in_rules()]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def blocks(language, text=MANUAL):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def command_lines():
    """Those of the manual and of `--help`. The Python and ClickHouse snippets run beside the tests
    of what they show."""
    shown = blocks("sh") + [command.epilog for command in (cli, *cli.commands.values())]
    lines = re.findall(r"^ *agents-devtools (.*)", "\n".join(shown), re.M)
    return sorted({shlex.join(shlex.split(line, comments=True)) for line in lines} - {""})


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the examples name, and a collector with the same events."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copy(capture("mixed-a"), folder / "session.ndjson")
    (earlier := Collector(cwd=folder)).send(span("answer", run="earlier"))  # it is `last~1`
    earlier.stop()
    collector = Collector("--record", folder / "session.ndjson", cwd=folder)
    collector.send(span("answer", run="ID", costUsd=0.75, status="error", error="No answer"))
    for name in ("a", "before", "after", "failed", "fixed"):
        shutil.copy(folder / "session.ndjson", folder / f"{name}.ndjson")
    yield {"cwd": folder, "env": os.environ | {"AGENTS_DEVTOOLS_URL": collector.url}}
    collector.stop()


@pytest.mark.slow
@pytest.mark.parametrize("line", command_lines())
def test_a_command_that_is_shown_works(line, desk):
    name, *arguments = words = shlex.split(line)
    ends = name in ("query", "check", "diff", "export") or (name == "tail" and ".ndjson" in line)
    if ends and "s3://" not in line:
        result = support.cli(*words, **desk)
        assert result.returncode == (1 if name == "check" else 0), result.stderr
        assert result.stdout or result.stderr.startswith("Wrote")
    else:  # it serves, or names another server, so only its flags are checked here
        command = cli.commands.get(name, cli)
        assert command.make_context(name, words if command is cli else arguments).params


@pytest.mark.slow
def test_the_rule_that_is_shown_fires(desk, tmp_path):
    [rule] = blocks("sql", (ROOT / "docs" / "findings.md").read_text(encoding="utf-8"))
    (tmp_path / "costly.sql").write_text(rule)
    assert "It cost $0.75." in support.cli("check", "a.ndjson", "--rules", tmp_path, **desk).stdout
