"""What a user adds to the built-in answers."""

from pathlib import Path
from typing import NamedTuple


class Additions(NamedTuple):
    prices: Path | None = None
    rules: Path | None = None


NO_ADDITIONS = Additions()
