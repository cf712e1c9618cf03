"""What the Python that runs the tests cannot show."""

import re

from tests.support import ROOT


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Before 3.11.5, as on Debian 12, `(?:…)*+` keeps what its last, failed round had read."""
    lines = [
        line
        for package in ("client", "collector", "protocol")
        for path in ROOT.glob(f"{package}/agents_devtools*/**/*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.search(r"\)[*+?]\+", line)
    ]
    assert lines
    assert [line for line in lines if "(?>" not in line] == []
