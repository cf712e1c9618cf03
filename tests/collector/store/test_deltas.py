"""A secret cannot be put together from `span:delta`, and all other text still can."""

import json
import os
import random
import resource

import pytest
from msgspec import json as msgspec_json

from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.store import deltas
from agents_devtools_collector.store.deltas import Deltas
from agents_devtools_protocol import Envelope
from tests.collector.redaction.printed import PRIVATE_KEYS, TOOLS, scrambled
from tests.collector.redaction.test_redaction import MUST_GO, MUST_STAY, TOKENS
from tests.collector.store.test_blobs import payloads, recorded
from tests.support import cli, event, write_recording

KEY = "sk-proj-" + scrambled(48)
ROUNDS = int(os.environ.get("DELTA_ROUNDS", "1"))
# Only what follows these tells what they are, and by then they have been stored.
KNOWN_TOO_LATE = ("@tcp(", "--password-stdin", "kind: Secret", "sent Basic", "chpasswd")
JOINED = """
    select payload ->> 'spanId', string_agg(payload ->> 'text', '' order by seq)
    from events where type = 'span:delta' group by 1 order by 1
"""


def delta(text, span="a", field="text", **more):
    return event("span:delta", spanId=span, runId="r", **{field: text}, **more)


def end(span="a"):
    return event("span:end", spanId=span, runId="r")


def cut(text, chance, longest=9):
    while text:
        yield text[: (size := chance.randint(1, longest))]
        text = text[size:]


def through(stage, *events):
    """The payloads that are stored of one batch."""
    batch = json.dumps([{"channel": "c", "event": one} for one in events])
    envelopes = stage.apply(msgspec_json.decode(batch, type=list[Envelope]))
    stage.written()
    return [json.loads(bytes(one.event.payload)) for one in envelopes]


def streamed(text, seed, patterns=(), longest=9):
    chance, stage = random.Random(seed), Deltas(Redactor(patterns))
    events, stored = [*map(delta, cut(text, chance, longest)), end()], []
    while events:
        size = chance.choice([1, 1, 1, 4])
        stored += through(stage, *events[:size])
        events = events[size:]
    lines = Redactor(patterns).clean("\n".join(map(json.dumps, stored)).encode())
    return "".join(json.loads(line).get("text", "") for line in lines.split(b"\n"))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_value_goes_wherever_it_is_cut(seed):
    for value, texts in MUST_GO.items():
        for text in texts:
            if not any(late in text for late in KNOWN_TOO_LATE):
                whole = f"Here:\n{text}"
                result = streamed(whole.replace("@@", value, 1), f"{seed}{text}")
                assert result == whole.replace("@@", "[redacted]", 1)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_of_a_token_only_what_names_its_kind_can_stay(seed):
    for token in TOKENS:
        result = streamed(f"키는 {token} and more.", f"{seed}{token}")
        kept, after = result.removeprefix("키는 ").split("[redacted]")
        assert (token.startswith(kept), len(kept) < 16, after) == (True, True, " and more.")


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("tool", ["cat", "Read", "grep -rn", "JSON"])
def test_no_line_of_a_private_key_stays(tool, seed):
    for kind in ("RSA", "PGP", "with headers", "head", "without markers", "in base64"):
        key = PRIVATE_KEYS[kind]
        result = streamed(TOOLS[tool](f"The file:\n{key}\nThat is all."), seed, longest=30)
        body = max(key.split("\n")[4:] or [key[60:]], key=len)
        assert not any(body[n : n + 8] in result for n in range(len(body) - 8)), kind
        assert (result.count("[redacted]"), "That is all." in result) == (1, True), kind


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_harmless_text_stays_whole(seed):
    for text in MUST_STAY:
        if isinstance(text, str):
            assert streamed(text, f"{seed}{text}") == text


def test_ordinary_words_are_stored_at_once():
    stage = Deltas(Redactor())
    text = "The key to a task-based secret is the token count, as https://a.io/b says"
    for word in text.split():
        assert through(stage, delta(f"{word} ")) == [delta(f"{word} ")["payload"]]


@pytest.mark.parametrize("pattern", [r"CUST-\d+", r"\d{4} \d{4} \d{4}"])
def test_a_pattern_of_ones_own_is_found_across_deltas(pattern):
    text = "고객 CUST-1234567 paid with 4111 2222 3333 today, and then went home"
    expected = json.loads(Redactor([pattern]).clean(json.dumps(text).encode()))
    assert {streamed(text, seed, [pattern], 4) for seed in range(20)} == {expected}


def test_a_batch_that_was_not_written_leaves_no_trace():
    stage = Deltas(Redactor())
    through(stage, delta("Use sk-lea"))
    again = json.dumps([{"channel": "c", "event": one} for one in (delta("rn n"), end())])
    stage.apply(msgspec_json.decode(again, type=list[Envelope]))
    assert through(stage, delta("rn n"), end())[0]["text"] == "sk-learn n"


def test_the_oldest_stream_is_let_go_to_make_room(monkeypatch):
    monkeypatch.setattr(deltas, "_REMEMBERED_BYTES", 10_000)
    stage = Deltas(Redactor())
    stored = [one for n in range(100) for one in through(stage, delta("Use sk-lea", f"s{n}"))]
    assert [one["text"] for one in stored if one["spanId"] == "s0"] == ["Use ", "sk-lea"]
    assert len(stage._streams) < 20


def test_a_collector_stores_no_key_that_interleaved_spans_stream(start_collector, tmp_path):
    collector = start_collector("--record", path := tmp_path / "r.ndjson")
    texts = {"a": f"Use {KEY} now", "b": "Install sk-learn", "never ends": f"It is {KEY}"}
    parts = [
        delta(text[n : n + 7], span, field)
        for n in range(0, 70, 7)
        for span, text in texts.items()
        for field in ("text", "reasoning")
        if text[n:]
    ]
    for number, one in enumerate([*parts, end("a"), end("b")]):
        for _ in range(2):
            collector.send(one, sender="s", first=number)
    expected = [["a", "Use [redacted] now"], ["b", "Install sk-learn"], ["never ends", "It is s"]]
    assert collector.rows(JOINED) == collector.rows(JOINED.replace("'text'", "'reasoning'"))
    assert collector.rows(JOINED) == expected
    assert KEY[10:15] not in path.read_text()
    collector.send(event("devtools:client:ended", sender="s"))
    assert collector.rows(JOINED)[2] == ["never ends", "It is s[redacted]"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_does_not_break_a_stream(start_collector, tmp_path):
    # The limit holds for every file. It would cut a .pyc short, and stderr if that were larger.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    collector = start_collector("--record", path := tmp_path / "r.ndjson", env=environment)
    collector.send(event("note", padding="x" * 20_000), delta(f"Use {KEY[:9]}"))
    limit = collector.process.pid, resource.RLIMIT_FSIZE
    before = resource.prlimit(*limit, (path.stat().st_size, resource.RLIM_INFINITY))
    rest = {"v": 1, "events": [{"channel": "c", "event": delta(f"{KEY[9:]} now")}]}
    assert collector.request("POST", "/ingest", rest)[0] == 503
    resource.prlimit(*limit, before)
    assert collector.request("POST", "/ingest", rest)[0] == 204
    assert collector.rows(JOINED) == [["a", "Use [redacted] now"]]


def test_an_old_recording_and_a_saved_stream_are_redacted_when_they_are_read(tmp_path):
    parts = list(cut(f"Use {KEY} or sk-learn", random.Random(0)))
    old = write_recording(tmp_path / "old.ndjson", list(map(delta, parts)))
    frames = [{"type": "RUN_STARTED", "runId": "run", "threadId": "t"}]
    frames += [{"type": "TEXT_MESSAGE_CHUNK", "messageId": "b", "delta": one} for one in parts]
    (stream := tmp_path / "a.sse").write_text("".join(f"data: {json.dumps(f)}\n\n" for f in frames))
    rows = json.loads(cli("query", JOINED, old, stream, "--format", "json").stdout)
    assert [list(row.values())[1] for row in rows] == ["Use [redacted] or sk-learn"] * 2
    assert len(payloads(old.read_bytes(), Redactor())) == len(parts)


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize("has_output", [True, False])
def test_frames_are_joined_when_they_are_stored_or_read(padding, has_output):
    said = f"mysql -psunshine shop {'and so on ' * padding}"
    frames = [{"id": "c", "delta": {"content": said[n : n + 5]}} for n in range(0, len(said), 5)]
    ending = end()
    ending["payload"] |= {"reply": {"frames": frames}} | ({"output": said} if has_output else {})
    for recording in (recorded([ending], Redactor()), recorded(recorded([ending]), Redactor())):
        [reply] = [one["reply"] for one in payloads(recording)]
        joined = "".join(frame["delta"]["content"] for frame in reply["frames"])
        assert (joined, reply["redacted"]) == (said.replace("sunshine", "[redacted]"), True)
