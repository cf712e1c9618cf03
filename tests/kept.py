"""A history of the test's own, with sessions as a collector leaves them."""

import json
import os

from agents_devtools_collector.history.sessions import Session
from tests.support import T0, cli, span, write_recording


def answer(prompt, run="run", error=None, cost=None, tool="search"):
    """The events of one run."""
    ending = {"status": "error", "error": {"name": "Error", "message": error}} if error else {}
    usage = {"kind": "llm", "model": "unlisted", "inputTokens": 5, "outputTokens": 1}
    return [
        span(f"{run}-llm", f"{run}-top", 1, run=run, name="chat", costUsd=cost, **usage),
        span(f"{run}-tool", f"{run}-top", 3, run=run, name=tool, kind="tool"),
        span(f"{run}-top", None, 0, 9, run, "answer", kind="agent", input=prompt, **ending),
    ]


class History:
    def __init__(self, folder, monkeypatch):
        self.project = (folder / "project").resolve()
        self.project.mkdir()
        self.folder = folder / "home" / "sessions"
        self._count = 0
        monkeypatch.setenv("AGENTS_DEVTOOLS_HOME", str(self.folder.parent))
        monkeypatch.chdir(self.project)

    def keep(self, events, command=("python", "agent.py"), **fields):
        """With no summary, as after a kill."""
        self._count += 1
        at, place = T0 + self._count * 1000, os.fspath(self.project)
        usual = {"kind": "run", "project": place, "folder": place, "exit_status": 0}
        session = Session(
            id=f"20260101-000000-{self._count:08x}",
            command=list(command),
            started_at=at,
            ended_at=at + 500,
            **usual | fields,
        )
        session.save()
        write_recording(session.path, events)
        return session

    def listed(self, *flags, **options):
        result = cli("history", "--format", "json", *flags, **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)
