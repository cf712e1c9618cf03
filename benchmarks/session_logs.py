"""Write logs in the form of Claude Code's: prompts, tool calls, and source files as results."""

import json
import random
import sysconfig
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_FIRST_DAY = datetime(2026, 3, 1, tzinfo=UTC)
_CALLS_A_PROMPT = 11


class SessionLog:
    def __init__(self, folder: Path, number: int, texts: list[str]) -> None:
        self._random = random.Random(number)
        self._id = self._uuid()
        self.path = folder / "projects" / f"-srv-shop{number % 5}" / f"{self._id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._own = {"sessionId": self._id, "cwd": f"/srv/shop{number % 5}", "version": "2.1.200"}
        self._texts = texts
        self._now = _FIRST_DAY + timedelta(hours=number)
        self._last: str | None = None
        self._tokens = 12_000

    def add_prompts(self, prompts: int) -> None:
        lines = []
        for _ in range(prompts):
            self.prompt = f"Fix bug {self._random.randrange(10**9)} in the checkout"
            lines.append(self._user(self.prompt))
            for _ in range(_CALLS_A_PROMPT - 1):
                call, path = f"toolu_{self._uuid()}", f"src/{self._random.randrange(10_000)}.py"
                use = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": path}}
                lines.append(self._reply(use, "tool_use"))
                result = {"type": "tool_result", "tool_use_id": call, "content": self._text(1_600)}
                lines.append(self._user([result]))
            lines.append(self._reply({"type": "text", "text": self._text(400)}, "end_turn"))
        with self.path.open("a") as file:
            file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _text(self, usual: int) -> str:
        source, size = self._random.choice(self._texts), self._random.randrange(2 * usual)
        start = self._random.randrange(len(source) - size)
        return source[start : start + size] or "(empty)"

    def _line(self, kind: str, message: dict[str, Any]) -> dict[str, Any]:
        self._now += timedelta(seconds=2)
        line = {"parentUuid": self._last, "isSidechain": False, "userType": "external"} | self._own
        self._last, moment = self._uuid(), self._now.isoformat(timespec="milliseconds")[:-6] + "Z"
        return line | {"type": kind, "message": message, "uuid": self._last, "timestamp": moment}

    def _user(self, content: object) -> dict[str, Any]:
        return self._line("user", {"role": "user", "content": content})

    def _reply(self, block: dict[str, Any], stop: str) -> dict[str, Any]:
        own, cached, self._tokens = self._uuid(), self._tokens, self._tokens + 500
        usage = {
            "input_tokens": 5, "cache_creation_input_tokens": 500,
            "cache_read_input_tokens": cached, "output_tokens": 60,
        }  # fmt: skip
        message: dict[str, Any] = {"id": f"msg_{own}", "type": "message", "role": "assistant"}
        message |= {"model": "claude-sonnet-4-5", "content": [block]}
        message |= {"stop_reason": stop, "usage": usage}
        return self._line("assistant", message) | {"requestId": f"req_{own}"}


def write_logs(folder: Path, sessions: int) -> SessionLog:
    """Write sessions of 110 model calls and about 300 kB each, and return the newest."""
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [text for path in sources if len(text := path.read_text("utf-8")) > 10_000]
    for number in range(sessions):
        log = SessionLog(folder, number, texts)
        log.add_prompts(10)
    return log
