"""Each message is stored once, and every reader gets it back whole."""

import io
import json
import os
import random
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents_devtools_collector.redaction.redactor import Redactor
from agents_devtools_collector.sources.files import Skipped, read_file
from agents_devtools_collector.store.blob_writer import BlobWriter
from agents_devtools_collector.store.blobs import BlobStore
from agents_devtools_collector.store.expanding import Expander
from agents_devtools_collector.store.packing import Packer
from agents_devtools_collector.store.segments import numbered
from tests.collector.redaction.printed import BODY, TOOLS, armoured
from tests.histories import calls_of, history, prose
from tests.support import event, span

KEY = "sk-made-up-0123456789abcdefghij"
ID = "A" * 16
MISSING = "…(missing from the recording)"


def segments_of(content, redactor=None):
    packer = Packer(BlobStore(), redactor)
    segments = numbered(read_file(io.BytesIO(content), "input", Skipped()), packer)
    return packer.blobs, b"".join(segment.lines for segment in segments)


def recorded(source, redactor=None):
    """The recording that one session makes of some events, or of another recording."""
    if isinstance(source, list):
        source = "".join(json.dumps(one) + "\n" for one in source).encode()
    blobs, lines = segments_of(source, redactor)
    return b"".join(BlobWriter(blobs).lines(lines))


def payloads(recording, redactor=None):
    blobs, lines = segments_of(recording, redactor)
    whole = map(Expander(blobs).line, lines.split(b"\n")[:-1])
    return [json.loads(line)["event"]["payload"] for line in whole]


AWKWARD = st.sampled_from([
    f"$={ID}", f"$*{ID}", f"$~{ID}", f'"$={ID}"', "\\", "\n", "},", "\\n", '"', "字", "😀", " ",
    "data:image/png;base64,", "\0",
])  # fmt: skip
TEXT = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(AWKWARD | st.text(max_size=8), max_size=5),
    st.sampled_from([1, 1, 20, 900]),
)
VALUE = st.recursive(
    TEXT | st.integers() | st.none() | st.just({"$piece": ID, "bytes": 5}),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
MESSAGE = st.fixed_dictionaries({"role": st.sampled_from(["user", "tool"]), "content": VALUE})
CHANGE = st.sampled_from(["grow", "grow", "grow much", "edit", "trim", "branch", "restart"])


@given(st.lists(st.tuples(CHANGE, st.integers(0, 999), MESSAGE), min_size=1, max_size=12))
@settings(
    max_examples=int(os.environ.get("SEARCH_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
def test_every_history_comes_back_exactly(changes):
    conversations, sessions = [[]], [[]]
    for change, number, message in changes:
        messages = conversations[number % len(conversations)]
        place = number % (len(messages) + 1)
        match change:
            case "grow much":
                messages += history(number % 60, seed=number, size=number)
            case "edit":
                messages[place : place + 1] = [message]
            case "trim":
                del messages[1:place]
            case "branch":
                conversations.append(messages := [*messages[:place], message])
            case "restart":
                sessions.append([])
            case _:
                messages.append(message)
        content = message["content"]
        fields = {"request": {"messages": [*messages]}, "attributes": {"a": content}}
        sessions[-1].append(span("s", input=[*messages], output=content, **fields))
    recording = b"".join(recorded(events) for events in sessions if events)
    expected = [one["payload"] for events in sessions for one in events]
    assert payloads(recording) == expected
    assert payloads(recorded(recording)) == expected


SHAPES = {
    "growing": lambda messages, n: messages[:n],
    "a sliding window": lambda messages, n: messages[:1] + messages[max(n - 80, 1) : n],
    "a clock in the first": lambda messages, n: [{"role": "system", "content": n}, *messages[:n]],
    "inside a state": lambda messages, n: {"step": n, "messages": messages[:n]},
    "JSON in a text": lambda messages, n: json.dumps(messages[:n]),
    "one growing text": lambda messages, n: "\n".join(one["content"] for one in messages[:n]),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_a_recording_grows_with_what_is_new(shape):
    messages = history(150)
    events = [span(f"s{n}", input=SHAPES[shape](messages, n)) for n in range(2, 302, 2)]
    recording = recorded(events)
    assert len(recording) < 2.5 * len(json.dumps(messages))
    assert payloads(recording)[-1] == events[-1]["payload"]


def test_blobs_are_found_while_they_wait_and_once_they_are_written(tmp_path):
    store = BlobStore(tmp_path / "blobs")
    texts = [b'"%b"' % (b"%03d" % number * 3_000) for number in range(200)]
    by_id = {store.put(text): text for text in texts}
    assert 0 < len(store.waiting) < len(texts)
    assert store.texts(list(by_id)) == {one: store.text(one) for one in by_id} == by_id
    with store.unchanging():
        assert BlobStore(tmp_path / "blobs").texts(list(by_id)) == by_id


def test_a_blob_that_a_new_generation_stores_again_outlives_the_old_one():
    store = BlobStore()
    used, unused = store.put(b'"used"'), store.put(b'"unused"')
    store.begin_generation(10)
    store.put(b'"used"')
    store.begin_generation(20)
    store.discard_until(10)
    assert (store.text(used), store.text(unused)) == (b'"used"', None)
    assert store.added_bytes == len(b'"used""unused"')


def test_an_image_is_stored_once_with_or_without_its_url():
    data = random.Random(1).randbytes(50_000).hex()
    shown = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    sent = {"type": "image", "source": {"data": data}}
    assert recorded([span("s", input=[shown], request=[sent])]).count(data.encode()) == 1


def test_short_values_and_other_events_stay_inline():
    events = [span("s", input=history(1, size=100)), event("log", message=prose(5000))]
    assert b"$piece" not in recorded(events)


def test_an_event_with_unknown_fields_is_packed_and_keeps_them():
    recording = recorded([span("s", input=history(3)) | {"novel": 1}] * 2)
    assert [json.loads(line)["event"]["novel"] for line in recording.splitlines()] == [1, 1]
    assert len(recording.splitlines()[1]) < 500
    assert payloads(recording)[1]["input"] == history(3)


def test_every_line_is_an_envelope_as_the_typescript_tool_needs():
    lines = map(json.loads, recorded(calls_of(history(5))).splitlines())
    assert {(line["v"], "seq" in line, "type" in line["event"]) for line in lines} == {
        (1, True, True)
    }


SECRETS = {
    "in a message": [*history(9), {"role": "tool", "content": f"{prose(9000)} {KEY}"}],
    "by its name": {"password": "hunter2" * 200, "messages": history(9)},
    "by its neighbour": [{"name": "API_KEY", "value": "hunter2" * 200}, *history(9)],
    "in a list": {"command": ["run", "--password", "hunter2", prose(2000)]},
    "deep inside": json.loads("[" * 30 + json.dumps([KEY, prose(2000)]) + "]" * 30),
}


@pytest.mark.parametrize("place", SECRETS)
def test_a_secret_in_a_blob_is_redacted_when_it_is_stored_or_read(place):
    events = [span("s", input=SECRETS[place])]
    stored, later = recorded(events, Redactor()), recorded(recorded(events), Redactor())
    for recording in (stored, later):
        assert (KEY.encode() in recording, b"hunter2" in recording) == (False, False)
        whole = Redactor().clean(json.dumps(events[0]["payload"]).encode())
        assert payloads(recording) == [json.loads(whole)]


def test_a_key_that_an_old_recording_has_cut_into_blobs_is_redacted_when_it_is_read():
    key = TOOLS["Read"](armoured("PGP PRIVATE KEY BLOCK", "", body=BODY[:-1] * 12))
    old = recorded([span("s", output=f"{prose(9000)}\n{key}\nThat is all.")])
    new = recorded(old, Redactor())
    assert (BODY[3].encode() in old, BODY[3].encode() in new) == (True, False)
    assert payloads(new)[0]["output"].endswith("[redacted]\nThat is all.")


def test_a_long_secret_in_an_attribute_is_redacted_when_it_is_read():
    attributes = {"api_key": "hunter2" * 200, "note": prose(2000)}
    [payload] = payloads(recorded([span("s", attributes=attributes)]), Redactor())
    assert payload["attributes"] == attributes | {"api_key": "[redacted]"}


@pytest.mark.parametrize("wanted", ["base64,iVBOR", "$~0123456789abcdef", r"\\u0024"])
def test_text_is_found_however_it_is_stored(wanted):
    image = {"url": "data:image/png;base64,iVBOR" + "A" * 9000}
    message = {"role": "user", "content": [image, r"$~0123456789abcdef \u0024"]}
    blobs, line = segments_of(json.dumps(span("s", input=[message, *history(9)])).encode())
    assert Expander(blobs).mentions(line, wanted)
    assert wanted.encode() in Expander(blobs).line(line.strip())


def test_a_users_pattern_breaks_no_reference():
    events, pattern = calls_of(history(20)), Redactor(["[A-Z]"])
    assert payloads(recorded(events), pattern) == payloads(recorded(events, pattern))
    assert payloads(recorded(events), pattern)[-2]["input"] == events[-2]["payload"]["input"]


def test_a_secret_that_frames_split_is_redacted():
    said = f"Use {KEY} now. {prose(300)}"
    frames = [
        {"choices": [{"index": 0, "delta": {"content": said[n : n + 3]}}]}
        for n in range(0, len(said), 3)
    ]
    events = [span("s", output=said, reply={"status": 200, "frames": frames})]
    [payload] = payloads(recorded(events, Redactor()))
    joined = "".join(one["choices"][0]["delta"]["content"] for one in payload["reply"]["frames"])
    assert joined == payload["output"] == said.replace(KEY, "[redacted]")
    assert payload["reply"]["redacted"]
    assert payloads(recorded(events)) == [events[0]["payload"]]


def test_what_a_lost_line_held_is_marked():
    messages = history(30)
    lines = recorded(calls_of(messages)).splitlines(keepends=True)
    last = payloads(b"".join(lines[:20] + lines[21:]))[-2]["input"]
    assert MISSING in json.dumps(last, ensure_ascii=False)
    assert (last[0], last[-1]) == (messages[0], messages[-1])


def test_a_recording_that_a_script_has_rewritten_is_read():
    events = calls_of(history(12))
    lines = map(json.loads, recorded(events).splitlines())
    rewritten = "".join(json.dumps(line, sort_keys=True, indent=1) for line in lines).encode()
    assert payloads(rewritten) == [one["payload"] for one in events]


@pytest.mark.parametrize("spelling", [rb'"bytes":\2,\1', rb'\1,"bytes":\2.0', rb'\1,"bytes":"\2"'])
def test_a_reference_that_is_spelt_otherwise_is_read(spelling):
    events = calls_of(history(12))
    respelt, count = re.subn(rb'("\$piece":"[^"]+"),"bytes":(\d+)', spelling, recorded(events))
    assert count
    assert payloads(respelt) == [one["payload"] for one in events]


def doubling(levels):
    ids = [f"{n:016}" for n in range(levels)]
    inner = [[ids[n], [f"$*{ids[n - 1]}"] * 2] for n in range(1, levels)]
    return [[ids[0], [1]], *inner, [ID, [f"$*{ids[-1]}"]]]


@pytest.mark.parametrize(
    "blobs",
    [
        [[ID, [f"$*{ID}"]]],
        [["B" * 16, 5], [ID, [f"$*{'B' * 16}"]]],
        [["B" * 16, [1]], [ID, {"a": f"$*{'B' * 16}"}]],
        [["B" * 16, []], [ID, [1, f"$*{'B' * 16}"]]],
        [["B" * 16, 1], [ID, f'say "$={"B" * 16}']],
        [[ID, "not base64", "zlib"]],
        [7, None],
        "no list",
    ],
)
def test_blobs_that_make_no_sense_are_marked(blobs):
    line = {"event": span("s", input={"$piece": ID, "bytes": 1}), "$pieces": blobs}
    [payload] = payloads(json.dumps(line).encode())
    assert MISSING in json.dumps(payload["input"], ensure_ascii=False)


def test_blobs_that_double_without_end_are_cut(monkeypatch):
    monkeypatch.setattr("agents_devtools_collector.store.blob_reader.LARGEST_BYTES", 10_000)
    line = {"event": span("s", input={"$piece": ID, "bytes": 1}), "$pieces": doubling(100)}
    assert len(json.dumps(payloads(json.dumps(line).encode()))) < 30_000
