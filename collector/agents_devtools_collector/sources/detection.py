"""Decide, as a file is read, whether it is one that we read or one to refuse."""

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.sources import foreign
from agents_devtools_collector.store.entries import BadEntry, Fields

BEGINNING_CHARACTERS = 1024
_FAULTS_BEFORE_GIVING_UP = 50_000  # a program may print much before its first span
_CLEAR_LEAD = 8


class UnknownFormat(InputError):
    is_named = False  # whether the message names the tool that wrote the file


class Detector:
    """One header, span or trajectory settles the format. A message or a stream's event could be a
    line of another program's log, so those must make up at least half of the file's objects."""

    def __init__(self, name: str) -> None:
        self.beginning = ""
        self.is_certain = False
        self.fitting = self.unfitting = 0
        self._name = name
        self._faults = 0
        self._first_fault = "it is empty"
        self._seems: str | None = None

    @property
    def is_settled(self) -> bool:
        return self.is_certain or self.fitting > self.unfitting + _CLEAR_LEAD

    def check(self, fields: Fields, line: int) -> None:
        """Raises if the object is another tool's: BadEntry, or UnknownFormat for the whole file."""
        if tool := foreign.tool_of(fields):
            if self.is_settled:
                raise BadEntry(f"it seems to be {tool}")
            self._seems, self._first_fault = tool, f"line {line} is another tool's"
            raise self._refusal()

    def guess(self, fields: Fields) -> None:
        if not (self.is_certain or self.fitting):
            self._seems = self._seems or foreign.kind_of(fields)

    def note_fault(self, line: int, cause: str) -> None:
        """Raises UnknownFormat if there is no use in reading on."""
        self._faults += 1
        if self._faults == 1:
            self._first_fault = f"line {line}: {cause}"
        if self._faults > _FAULTS_BEFORE_GIVING_UP and not (self.is_certain or self.fitting):
            raise self._refusal()

    def conclude(self, has_read_any: bool) -> None:
        """Raises UnknownFormat."""
        if not (self.is_certain or (has_read_any and self.fitting >= self.unfitting)):
            raise self._refusal()

    def _refusal(self) -> UnknownFormat:
        seems = self._seems or foreign.by_beginning(self.beginning[:BEGINNING_CHARACTERS])
        guess = f" It seems to be {seems}." if seems else ""
        refusal = UnknownFormat(
            f"{self._name} is not a recording ({self._first_fault}).{guess} {foreign.WHAT_WE_READ}"
        )
        refusal.is_named = seems in foreign.TOOLS
        return refusal
