"""What a user adds to, or takes from, the built-in handling of events."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from agents_devtools_collector.recording.redaction import Redactor


class Additions(NamedTuple):
    prices: Path | None = None
    rules: Path | None = None
    redact: tuple[str, ...] = ()
    no_redact: bool = False

    def redactor(self) -> "Redactor | None":
        """Raises InputError for a pattern that does not compile."""
        from agents_devtools_collector.recording.redaction import (
            Redactor,  # not needed for `--help`
        )

        return None if self.no_redact else Redactor(self.redact)


NO_ADDITIONS = Additions()
