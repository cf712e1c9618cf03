"""A test that is marked `agent_replay`: its file of calls, and the re-run from it."""

import importlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

import pytest
from msgspec import json

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.whole_file import drafting
from agents_devtools_collector.export.call_file import write_calls
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.replay.folders import Renaming
from agents_devtools_collector.replay.recorded import Recording
from agents_devtools_collector.replay.relay import relaying
from agents_devtools_collector.replay.rerun import Rerun, read_recording
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_collector.testing.recorder import Recorder
from agents_devtools_protocol import RELAY_VARIABLE

_LONGEST_NAME = 80
_MISSING = (
    "{path} does not exist. Make it with your key and the network, then commit it:\n\n"
    "    pytest --agent-record {test}"
)


class Replaying:
    def __init__(self, item: pytest.Item, mark: pytest.Mark, recorder: Recorder, temporary: Path):
        self.rerun: Rerun | None = None
        self.has_passed = False
        self._misses_told = 0
        self._item, self._recorder = item, recorder
        self._path, self._plan = _arguments(item, *mark.args, **mark.kwargs)
        # Folders differ between runs and machines, so the file has names in their place.
        folders = {
            "<tmp_path>": temporary, "<rootdir>": item.config.rootpath,
            "<tempdir>": Path(tempfile.gettempdir()), "<home>": Path.home(),
        }  # fmt: skip
        self._folders = {name: str(one) for name, one in folders.items() if one != one.parent}

    @contextmanager
    def replaying(self) -> Iterator[None]:
        shown = os.path.relpath(self._path)
        if not self._path.is_file():
            pytest.fail(
                _MISSING.format(path=shown, test=shlex.quote(self._item.nodeid)), pytrace=False
            )
        content = self._path.read_bytes()
        for name, folder in self._folders.items():
            content = content.replace(name.encode(), json.encode(folder)[1:-1])
        try:
            recording = _read(shown, content)
            plan = self._plan._replace(replay=shown)
            self.rerun = Rerun(plan, recording, Settings(), lambda _: None)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        relay = importlib.import_module("agents_devtools._http.relay")
        with self._recorder.serving(relaying(self.rerun)) as variables:
            try:
                with pytest.MonkeyPatch.context() as patch:
                    for name, value in variables.items():
                        patch.setenv(name, value)
                    relay.point_at(variables[RELAY_VARIABLE])
                    self._recorder.hook()
                    yield
            finally:  # pytest itself may be under `run --replay`
                relay.point_at(os.environ.get(RELAY_VARIABLE, ""))

    def fail_on_a_miss(self) -> None:
        """Fail the test for a new miss, even if the agent has swallowed the error."""
        misses = self.rerun.account.misses[self._misses_told :] if self.rerun else []
        self._misses_told += len(misses)
        if misses:
            pytest.fail(misses[0], pytrace=False)

    def save(self) -> None:
        """A test that failed without one answer, as for want of a key, keeps its old file."""
        try:
            recording = _read("The test", self._recorder.recording())
        except InputError as error:
            if self.has_passed:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
            return
        if self.has_passed or any(call.status == "ok" for call in recording.calls):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            names = {folder: name for name, folder in reversed(self._folders.items())}
            with drafting(self._path) as draft:
                write_calls(recording, draft, Renaming(names))


def _arguments(
    item: pytest.Item, path: str = "", *, strict: bool = False, live_tools: str | Iterable[str] = ()
) -> tuple[Path, RerunPlan]:
    names = live_tools.split(",") if isinstance(live_tools, str) else live_tools
    plan = RerunPlan(is_strict=strict, live_tools=tuple(map(str.strip, names)), is_of_a_test=True)
    test = item.nodeid.partition("::")[2].replace("::", ".")
    name = re.sub(r"[^\w.\[\]-]", "_", test)[:_LONGEST_NAME]
    # On some disks, two parameters that differ only in case would share a file.
    name += f"-{crc32(test.encode()):08x}" * (
        name != test or name.partition("[")[2].lower() != name.partition("[")[2]
    )
    return item.path.parent / (path or f"recordings/{item.path.stem}/{name}.json"), plan


def _read(name: str, content: bytes) -> Recording:
    inputs, spool = Inputs(), tempfile.TemporaryFile()  # noqa: SIM115 - Inputs closes it
    spool.write(content)
    inputs.add(name, spool)
    return read_recording(inputs, may_be_empty=True)
