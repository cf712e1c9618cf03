"""The kept sessions, for a coding agent: a list of them, and the few that it is reading."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.history.sessions import (
    project_of,
    resolved,
    sessions,
    state_of_recording,
)
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row
from agents_devtools_collector.reports.session_list import (
    SessionList,
    last_names,
)
from agents_devtools_collector.reports.sessions import size_of
from agents_devtools_collector.settings import Settings

Opener = Callable[[tuple[str, ...]], AbstractContextManager[Data]]

_MOST_OPEN = 3
_PAGE = 25
_LEFT_OUT = ("folder", "project", "path", "ended_at", "is_command_altered")


class Sessions:
    """Tools may be called side by side, so each of these takes its turn."""

    def __init__(self, settings: Settings, opener: Opener) -> None:
        self._list, self._opener = SessionList(settings), opener
        self._open: dict[tuple[tuple[str, int], ...], tuple[Data, ExitStack]] = {}
        self._turn = threading.RLock()  # a comparison reads two

    def page(self, search: str | None, skip: int) -> tuple[list[Row], int, int]:
        """Some rows, how many there are, and how many sessions were not searched in full."""
        kept = sessions(project := project_of(Path.cwd()))
        names, in_part = last_names(kept, project), 0
        hits: dict[str, Row] = {}
        with self._turn:
            if search:
                self._list.work_out(self._list.stale(kept, for_search=True)[:_PAGE])
                kept, hits, in_part = self._list.search(kept, search)
            self._list.work_out(self._list.stale(shown := kept[skip : skip + _PAGE]))
            rows = [
                {"name": names[one.id]} | self._list.row(one) | hits.get(one.id, {})
                for one in shown
            ]
        return list(map(_brief, rows)), len(kept), in_part

    @contextmanager
    def reading(self, name: str) -> Iterator[tuple[Data, tuple[str, ...]]]:
        """Its data, and the ids that the name stands for. Raises InputError for anything but the
        name of a session, such as a path."""
        if not (named := resolved(name)):
            raise InputError("Give `session` as last, last~1, history or an id of `list_sessions`.")
        if not (kept := [one for one in named if state_of_recording(one) == "kept"]):
            raise InputError(f"The file of that session is {state_of_recording(named[0])}.")
        key = tuple((one.id, size_of(one)) for one in kept)  # `last` moves on, and a session grows
        with self._turn:
            if key not in self._open:
                if len(self._open) == _MOST_OPEN:
                    self._open.pop(next(iter(self._open)))[1].close()
                stack = ExitStack()
                data = stack.enter_context(self._opener(tuple(one.id for one in kept)))
                self._open[key] = data, stack
            self._open[key] = self._open.pop(key)  # it is now the last to be closed
            yield self._open[key][0], tuple(one.id for one in kept)

    def close(self) -> None:
        for _, stack in self._open.values():
            stack.close()


def _brief(row: Row) -> Row:
    row["started_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(row["started_at"] / 1000))
    row["hits"] = [
        {"run_id": hit["run_id"]} | {name: "".join(one) for name, one in hit["excerpts"].items()}
        for hit in row.get("hits", ())
    ] or None
    return {key: value for key, value in row.items() if value is not None and key not in _LEFT_OUT}
