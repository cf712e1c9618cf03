"""What a tool reads, and the address at which the page shows it."""

import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from agents_devtools_collector.base.errors import InputError, QueryError
from agents_devtools_collector.history.sessions import is_id
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.remote import RemoteData


@dataclass
class Source:
    data: Data
    files: tuple[str, ...]  # sessions' ids or absolute paths; none for the running collector
    collector: RemoteData | None

    @property
    def session(self) -> str | None:
        return self.files[0] if len(self.files) == 1 and is_id(self.files[0]) else None

    @cached_property
    def _page(self) -> str | None:
        if self.collector and not self.files:
            return self.collector.page
        with suppress(InputError, QueryError):
            if self.collector and self.session and self.collector.can_open(self.session):
                return self.collector.page
        return None

    def link(self, **route: str | None) -> str | None:
        """None unless a running collector can show it."""
        return self._page and f"{self._page}#{_route({'file': self.session} | route)}"

    def way_in(self, **route: str | None) -> str:
        """A line with the link, or else with the command that opens the page."""
        if link := self.link(**route):
            return f"Page: {link}"
        is_history = len(self.files) > 1 and all(map(is_id, self.files))
        command = shlex.join(
            ["agents-devtools", "open", *(["history"] if is_history else self.files)]
        )
        return f"Page: run `{command}`, and add #{_route(route)} to the address that it prints"


def _route(parameters: dict[str, str | None]) -> str:
    known = {name: value for name, value in ({"tab": "runs"} | parameters).items() if value}
    return urlencode(known, safe=":")
