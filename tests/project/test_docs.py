import re

import click
import pytest

from agents_devtools_collector.cli import cli
from docs.reference import PAGE, current_page
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def test_the_views_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run `python -m docs.reference`"


@pytest.mark.parametrize("command", [cli, *cli.commands.values()], ids=lambda one: one.name)
def test_every_command_and_flag_has_help_and_is_in_the_manual(command):
    assert command.help
    assert command is cli or f"agents-devtools {command.name}" in MANUAL
    for option in command.params:
        if isinstance(option, click.Option) and option.name not in ("version", "help"):
            assert option.help
            assert max(option.opts, key=len) in MANUAL


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or page.name in PAGES[0].read_text(encoding="utf-8")
