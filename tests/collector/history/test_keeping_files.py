"""The files of the history: which are deleted, their locks, and a checkout's commit."""

import io
import os
import subprocess
import threading
import time

import pytest

from agents_devtools_collector.base.file_lock import is_locked, try_lock
from agents_devtools_collector.history.home import Retention
from agents_devtools_collector.history.retention import enforce
from agents_devtools_collector.history.sessions import new_session, sessions
from agents_devtools_protocol.checkout import commit_of

DAY = 86_400


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTS_DEVTOOLS_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "sessions"


def aged(path, days):
    os.utime(path, (then := time.time() - days * DAY, then), follow_symlinks=False)
    return path


def session(days, size=0, recorded_in=None):
    made = new_session("run", f"/project{days}", [], bytes)
    made.started_at -= days * DAY * 1000
    made.recorded_in = recorded_in and str(recorded_in)
    made.save()
    made.path.write_bytes(bytes(size))
    aged(made.path, days)
    return made


def test_the_oldest_go_first_but_never_one_in_use():
    held, *_, newer, newest = (session(days, 10_000) for days in (5, 4, 3, 2, 1))
    with io.FileIO(held.path) as file:
        assert try_lock(file)
        enforce(Retention(30 * DAY, 35_000))
    assert sessions(None) == [newest, newer, held]


def test_only_our_own_files_go(folder, tmp_path):
    old, young, linked = session(40), session(29), session(50)
    recorded = session(40, 10, tmp_path / "mine.ndjson")
    old.path.with_suffix(".texts").touch()  # later than its events
    linked.path.unlink()
    linked.path.symlink_to(recorded.path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "file").touch()
    (folder / ".draft-link").symlink_to(elsewhere)
    for name in (".draft-old", ".draft-new"):
        (folder / name).mkdir()
    for name in ("notes.json", f"{old.id}.ndjson.bak", "20200101-000000-00000000.ndjson"):
        (folder / name).touch()
        aged(folder / name, 99)
    for name in (".draft-old", ".draft-link"):
        aged(folder / name, 1)
    enforce(Retention(30 * DAY, 2**30))
    assert {path.name for path in folder.iterdir()} == {
        *(f"{young.id}.json", young.path.name, linked.path.name),
        *("notes.json", f"{old.id}.ndjson.bak", ".draft-new", ".draft-link"),
    }
    assert recorded.path.stat().st_size == 10
    assert (elsewhere / "file").exists()


def test_asking_whether_a_file_is_in_use_keeps_no_writer_out(tmp_path):
    (path := tmp_path / "file").touch()
    done = threading.Event()

    def ask():
        while not done.is_set():
            is_locked(path)

    threading.Thread(target=ask, daemon=True).start()
    try:
        for _ in range(300):
            with io.FileIO(path) as file, io.FileIO(path) as other:
                assert (try_lock(file), is_locked(path), try_lock(other)) == (True, True, False)
    finally:
        done.set()


def test_the_commit_is_found_also_in_a_worktree_with_packed_refs(tmp_path):
    def git(*arguments):
        user = "-c", "user.name=a", "-c", "user.email=a@example.com"
        return subprocess.check_output(["git", *user, *arguments], cwd=main, text=True).strip()

    (main := tmp_path / "main").mkdir()
    git("init", "-q")
    assert commit_of(main) is commit_of(tmp_path) is None
    git("commit", "-q", "--allow-empty", "-m", "first")
    git("worktree", "add", "-q", tmp_path / "other")
    git("pack-refs", "--all")
    git("commit", "-q", "--allow-empty", "-m", "second")
    found = commit_of(main), commit_of(tmp_path / "other")
    assert found == (git("rev-parse", "HEAD"), git("rev-parse", "HEAD~"))
