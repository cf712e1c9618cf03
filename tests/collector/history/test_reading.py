import json
import os
import socket
import subprocess
import sys
from collections import Counter

import pytest
from msgspec import structs

from agents_devtools_collector.base import peers
from agents_devtools_collector.history.sessions import find
from agents_devtools_collector.index.index import Index
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.sessions import summarise
from agents_devtools_collector.store.packing import Packer
from agents_devtools_protocol import limits
from tests.kept import History, answer
from tests.support import cli, wait_for, write_recording

MINE, OTHER = "aaaaaaaa", "bbbbbbbb"


@pytest.fixture
def history(tmp_path, monkeypatch):
    return History(tmp_path, monkeypatch)


def settled_list(collector, query=""):
    def ask():
        page = collector.get(f"/api/sessions?reads=true&{query}")
        return not page["pending"] and page

    return wait_for(ask, 90)


def test_the_list_has_the_figures_of_check_and_then_needs_no_duckdb(history):
    events = answer("a", "1", cost=0.25) + answer("b", "2", "boom") + answer("c", "3", "boom")
    first = history.keep(events, ["sh", "-c", "a b\x1b[2J"], exit_status=3, commit="c0ffee" * 6)
    history.keep([], exit_status=-9)
    history.keep(answer("elsewhere"), project="/another")
    empty, row = history.listed()
    checked = json.loads(cli("check", first.id, "--format", "json").stdout)
    assert row["findings"] == Counter(one["severity"] for one in checked["findings"]) != {}
    for name in ("events", "runs", "cost_usd", "is_cost_partial"):
        assert row[name] == checked["summary"][name]
    assert (row["name"], row["command"], row["exit_status"]) == ("last~1", first.command, 3)
    assert (row["cost_usd"], row["is_cost_partial"], row["failed_runs"]) == (0.25, True, 2)
    assert (empty["name"], empty["runs"], empty["cost_usd"]) == ("last", 0, None)
    assert (history.folder / f"{first.id}.texts").stat().st_mode & 0o777 == 0o600

    table = cli("history", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "duckdb" not in table.stderr
    _, last, before = (" ".join(line.split()) for line in table.stdout.splitlines())
    assert last.endswith("– signal 9 0 – none python agent.py")
    assert "c0ffeec 3 3 (2 failed) ≥ $0.250 1 error" in before
    assert before.endswith(r"sh -c 'a b\u001b[2J'")
    assert "1 more" in cli("history", "-n", 1).stderr
    assert [one["name"] for one in history.listed("--all")] == [None, "last", "last~1"]


@pytest.mark.slow
def test_a_summary_is_made_again_for_other_events_or_prices(history, tmp_path):
    session = history.keep(answer("a"))
    assert history.listed()[0]["cost_usd"] is None
    write_recording(session.path, answer("a") + answer("b", "2"))
    assert history.listed()[0]["runs"] == 2
    (prices := tmp_path / "prices.json").write_text('{"unlisted": {"input": 1e6, "output": 0}}')
    assert history.listed("--prices", prices)[0]["cost_usd"] == 10


@pytest.mark.slow
def test_a_recording_that_has_gone_or_changed_is_listed_as_such(history, start_collector):
    for name in ("gone", "replaced", "kept"):
        collector = start_collector("--record", name)
        collector.send(*answer(name))
        collector.stop()
    (unreadable := history.keep([]).path).unlink()
    unreadable.mkdir()
    (history.project / "gone").unlink()
    write_recording(history.project / "replaced", answer("x" * 9_000))
    assert {(one["recording"], one["runs"]) for one in history.listed()} == {
        ("kept", 1),
        ("replaced", None),
        ("gone", None),
        ("unreadable", None),
    }
    assert "its file is replaced" in cli("history").stdout


@pytest.mark.slow
def test_clear_leaves_what_is_in_use_or_not_ours(history, start_collector):
    history.keep(answer("a"))
    history.keep(answer("b"), recorded_in=str(history.project / "own.ndjson"))
    history.keep(answer("c"), project="/another")
    start_collector().send(*answer("live"))
    live = history.listed()[0]
    assert (live["in_use"], live["runs"], find(live["id"]).summary) == (True, 1, None)
    assert cli("history", "clear").stdout.splitlines()[:3] == [
        "Deleted 2 sessions.",
        "Left 1 session in use.",
        "Left 1 file that --record wrote.",
    ]
    assert (history.project / "own.ndjson").exists()
    assert len(history.listed("--all")) == 2
    cli("history", "clear", "--all")
    assert {path.stem for path in history.folder.iterdir()} == {live["id"]}


@pytest.mark.slow
@pytest.mark.parametrize("error", [None, "boom"])
def test_one_command_among_others_has_its_own_figures_or_none(history, engine, tmp_path, error):
    def lines(launch, events):
        sender = {"sender": launch + "0" * 16}
        return [{"v": 1, "channel": "agents:span", "event": one} | sender for one in events]

    own, others = (
        lines(MINE, answer("mine", "1", error, 2)),
        lines(OTHER, answer("no", "2", "x", 5)),
    )
    session, index = history.keep([]), Index(engine)
    for path, envelopes in ((session.path, own), (tmp_path / "all", others + own)):
        numbered = (one | {"seq": seq} for seq, one in enumerate(envelopes, 1))
        path.write_text("".join(json.dumps(one) + "\n" for one in numbered))
    for segment in Inputs.from_paths((str(tmp_path / "all"),)).segments(Packer(index.blobs)):
        index.load(segment.lines, segment.has_unknown_fields)
    summarise(session, LocalData(index), MINE, index.engine.fingerprint)
    index.close()
    history.listed()
    listed = find(session.id).summary
    # The command may have other prices than this process, as under `make test-oldest`.
    assert session.summary == (
        None if error else structs.replace(listed, fingerprint=engine.fingerprint)
    )


@pytest.mark.slow
def test_a_search_finds_prompts_and_errors_and_says_what_it_left_out(history, start_collector):
    long = history.keep(answer("x" * limits.SEARCHED_CHARACTERS + " Straße"))
    failed = history.keep(answer("Where is (order) 7?", "r1", "No such ORDER"))
    history.keep(answer("(order)"), project="/another")
    collector = start_collector()
    page = settled_list(collector, "search=(ORDER)")
    [row] = page["sessions"]
    assert (row["id"], page["searched_in_part"]) == (failed.id, 1)
    assert row["hits"] == [
        {"run_id": "r1", "excerpts": {"prompt": ["Where is ", "(order)", " 7?"]}}
    ]
    [hit] = settled_list(collector, "search=such+7%3F++where")["sessions"][0]["hits"]
    assert hit["excerpts"] == {
        "prompt": ["", "Where", " is (order) ", "7?", ""],
        "error": ['{"name":"Error","message":"No ', "such", ' ORDER"}'],
    }
    assert (history.folder / f"{long.id}.texts").stat().st_size < limits.MIB
    assert collector.request("GET", "/api/sessions?limit=x")[0] == 400


@pytest.mark.slow
def test_a_session_is_a_dataset_by_its_id(history, start_collector):
    kept = [history.keep(answer(f"p{n}")) for n in range(limits.OPEN_DATASETS + 1)]
    collector = start_collector()
    _, dropped = collector.request("POST", "/api/datasets", kept[0].path.read_bytes())
    for place, session in [*enumerate(kept), (0, kept[0])]:
        assert collector.column("select input from runs", dataset=session.id) == [f"p{place}"]
    assert collector.column("select input from runs", dataset=dropped["id"]) == ["p0"]
    write_recording(kept[0].path, answer("a") + answer("b", "2"))
    assert collector.get(f"/api/status?dataset={kept[0].id}")["shows"]["id"] == kept[0].id
    assert collector.column("select count(*) from runs", dataset=kept[0].id) == [2]
    cli("history", "clear")
    for name in (kept[0].id, "last", "../x"):
        assert collector.request("GET", f"/api/status?dataset={name}")[0] == 404


@pytest.mark.slow
def test_the_token_alone_does_not_open_the_history(history, start_collector):
    session = history.keep(answer("private"))
    collector = start_collector("--token", "t")
    side = {"dataset": session.id, "run": "run"}
    for method, path, body in (
        ("GET", "/api/sessions", None),
        ("GET", f"/api/status?dataset={session.id}", None),
        ("GET", f'/api/export?filters={{"dataset":"{session.id}"}}', None),
        ("POST", "/api/query", {"dataset": session.id, "sql": "from runs"}),
        ("POST", "/api/read/run", side),
        ("POST", "/api/compare", {"before": side, "after": side}),
    ):
        for more, status in (({}, 200), ({"Host": "a.test"}, 403), ({"Forwarded": "for=x"}, 403)):
            headers = {"Authorization": "Bearer t"} | more
            assert collector.request(method, path, body, headers)[0] == status, path


def test_another_user_of_the_machine_is_refused(history, start_collector):
    collector = start_collector()
    # Only root can make a socket as another user. Anyone else checks that their own is let in.
    is_root = os.geteuid() == 0
    program = f"""
import http.client, os, encodings.idna
if {is_root}: os.setuid(65534)
for path in ("/api/status", "/api/sessions"):
    (connection := http.client.HTTPConnection("127.0.0.1", {collector.port})).request("GET", path)
    print(connection.getresponse().status)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout.split() == [b"200", b"403" if is_root else b"200"]


@pytest.mark.parametrize("is_own", [peers.is_own_user, peers.by_processes])
def test_the_peer_is_told_by_both_ends_of_its_connection(is_own):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        own = listener.getsockname()
        with socket.create_connection(own) as client:
            assert is_own(peer := client.getsockname(), own)
            assert not is_own(peer, ("127.0.0.1", 1))
        assert not is_own(peer, own)
