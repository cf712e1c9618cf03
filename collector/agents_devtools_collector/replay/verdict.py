"""What a model call of a re-run gets."""

from typing import NamedTuple

from msgspec import Struct

from agents_devtools_collector.replay.answers import Answer, refusal
from agents_devtools_collector.replay.recorded_span import Recorded
from agents_devtools_collector.replay.requests import Request
from agents_devtools_protocol.values import Object
from agents_devtools_protocol.wire.endpoints import Endpoint


class RerunCall(Struct):
    """A model call of the new run."""

    number: int
    api: str
    endpoint: Endpoint
    asked: Request | None
    is_retry: bool
    follows: int | None  # the number of the last call in its thread or task
    recorded: Recorded | None = None  # the one that it stands for

    @property
    def place(self) -> int:
        """The number by which the user knows it."""
        return self.recorded.number if self.recorded else self.number


class Verdict(NamedTuple):
    """With no `answer` the call goes to its provider, and `fault` is done to the real reply."""

    answer: Answer | None = None
    marks: Object = {}  # noqa: RUF012 - for the call's span; never changed
    fault: str | None = None
    call: RerunCall | None = None  # only under `--break`


def miss(api: str, url: str, text: str) -> Verdict:
    return Verdict(refusal(api, url, 400, text), {"replay_miss": True})
