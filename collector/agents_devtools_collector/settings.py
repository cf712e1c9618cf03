"""What the user chose with flags and environment variables."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agents_devtools_protocol import limits

if TYPE_CHECKING:
    from agents_devtools_collector.redaction.redactor import Redactor


class Settings(NamedTuple):
    prices: Path | None = None
    rules: Path | None = None
    redact: tuple[str, ...] = ()
    no_redact: bool = False
    no_history: bool = False
    # The remaining fields apply only to serving.
    host: str = "127.0.0.1"
    port: int = 0
    ui_port: int = 0
    buffer_size: int = limits.RING_EVENTS
    token: str | None = None
    no_open: bool = False
    record: Path | None = None
    archive: str | None = None
    forward: str | None = None
    forward_headers: tuple[str, ...] = ()

    def redactor(self) -> "Redactor | None":
        """Raises InputError for a pattern that does not compile."""
        from agents_devtools_collector.redaction.redactor import Redactor  # slow for `--help`

        return None if self.no_redact else Redactor(self.redact)


DEFAULTS = Settings()


class RerunPlan(NamedTuple):
    """What a re-run replays, which calls go live, and which faults it injects."""

    replay: str | None = None
    is_strict: bool = False
    goes_live_on_miss: bool = False
    live_from: int | str | None = None  # a call's number, or its span's id or the start of that
    faults: tuple[tuple[int, str], ...] = ()
    live_tools: tuple[str, ...] = ()  # names, or `all`
    is_of_a_test: bool = False  # so advice names the mark's arguments, and no flag
    run: str | None = None  # the id of the only run to replay, or the start of that
    breaks: tuple[int | str, ...] = ()  # calls' numbers, spans' ids, tools' names, or `error`

    @property
    def is_offline(self) -> bool:
        return bool(self.replay) and not (self.goes_live_on_miss or self.live_from or self.breaks)

    @property
    def fails_open(self) -> bool:
        """Whether the program goes on by itself if the relay has gone."""
        return bool(self.breaks) and not self.replay
