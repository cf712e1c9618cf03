"""The ports of a re-run, and the variables that lead a program to them.

A program may start as soon as these exist. Its first call waits until `relay.py` serves them, and
fails if that never happens.
"""

import os
import secrets
from contextlib import ExitStack

from msgspec import json

from agents_devtools_collector.base import ports
from agents_devtools_collector.base.javascript import preload_option
from agents_devtools_collector.replay.keys import missing_keys
from agents_devtools_collector.replay.rerun import Rerun
from agents_devtools_protocol import RELAY_VARIABLE
from agents_devtools_protocol.hold import BREAKS, BREAKS_LIVE
from agents_devtools_protocol.offline.fence import FENCE_VARIABLE
from agents_devtools_protocol.offline.providers import stand_ins


class RelayPorts:
    def __init__(self, rerun: Rerun, taps: dict[str, str] | None = None) -> None:
        """`taps` are the URLs of `run --tap`, by variable. Raises InputError."""
        self.rerun = rerun
        self.path = f"/{secrets.token_hex(16)}"  # a secret, since the recorded replies are private
        with ExitStack() as stack:
            self.relay = stack.enter_context(ports.bind_tap(0))
            self.proxy = stack.enter_context(ports.bind_tap(0)) if rerun.fence else None
            self._stack = stack.pop_all()
        self.collector = "", ""  # the URL and token of the one whose page shows the pauses
        mode = BREAKS_LIVE if rerun.plan.fails_open else BREAKS if rerun.plan.breaks else ""
        self.variables = {RELAY_VARIABLE: ports.url_of(self.relay) + self.path + mode}
        if (fence := rerun.fence) and self.proxy:
            fence.proxy, fence.taps = ports.url_of(self.proxy), taps or {}
            fence.node_option = preload_option()
            keys = missing_keys(rerun.recording.urls if rerun.recording else ())
            self.variables |= keys | stand_ins(os.environ)
            self.variables[FENCE_VARIABLE] = json.encode(fence).decode()

    def close(self) -> None:
        self._stack.close()
