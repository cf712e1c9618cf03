"""The part of the data that a command was asked to read."""

from typing import NamedTuple


class Selection(NamedTuple):
    """Events from `since` up to but not including `until`, in epoch milliseconds. Each item of
    `agents` names an agent, or one instance as `agent/name`."""

    since: float | None = None
    until: float | None = None
    agents: tuple[str, ...] = ()

    def overlaps(self, first: float, last: float) -> bool:
        return (self.since is None or last >= self.since) and (
            self.until is None or first < self.until
        )

    def admits(self, event_type: str, agent: str | None, name: str | None, ms: float) -> bool:
        if not self.overlaps(ms, ms):
            return False
        # A report of loss or of a dead process names no agent, so it may concern any of them.
        is_report = agent is None and event_type.startswith("devtools:")
        agents = self.agents
        return not agents or is_report or agent in agents or f"{agent}/{name}" in agents


EVERYTHING = Selection()
