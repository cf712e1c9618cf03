import gzip
import json
from datetime import UTC, datetime

import pytest

from agents_devtools_collector.base.errors import InputError
from tests.support import capture, event

CLEAN = capture("schedule-retry-cancel").read_text(encoding="utf-8")
HEADER, *ENVELOPES = map(json.loads, CLEAN.splitlines())
EVENTS = "select seq, ts, channel, type, instance, payload from events order by seq"


def lines(objects):
    return "".join(json.dumps(one) + "\n" for one in objects).encode()


def with_times(convert):
    return lines(
        one | {"event": one["event"] | {"timestamp": convert(one["event"]["timestamp"])}}
        for one in ENVELOPES
    )


FORMS = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": CLEAN.replace("\n", "\n \n").encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "no header": lines(ENVELOPES),
    "joined without a newline": lines(ENVELOPES[:5]).rstrip()
    + b"\xef\xbb\xbf"
    + lines(ENVELOPES[5:]),
    "pretty-printed": "\n".join(json.dumps(one, indent=2) for one in [HEADER, *ENVELOPES]).encode(),
    "array": json.dumps(ENVELOPES).encode(),
    "pretty array": json.dumps(ENVELOPES, indent=2).encode(),
    "saved reply": json.dumps({"envelopes": ENVELOPES, "dropped": 0}, indent=1).encode(),
    "saved body": json.dumps({"v": 1, "events": ENVELOPES}).encode(),
    "wrapped": json.dumps({"first": ENVELOPES[:4], "rest": ENVELOPES[4:]}).encode(),
    "bare events": lines(one["event"] for one in ENVELOPES),
    "seconds": with_times(lambda ms: ms / 1000),
    "nanoseconds": with_times(lambda ms: ms * 10**6),
    "strings": with_times(str),
    "ISO 8601": with_times(lambda ms: datetime.fromtimestamp(ms / 1000, UTC).isoformat()),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_clean_files_result(load, form):
    data = load(FORMS[form])
    assert data.rows(EVENTS) == load(CLEAN.encode()).rows(EVENTS)
    assert data.skipped.count == 0


def test_each_unreadable_line_is_counted_with_its_cause(load):
    good = lines([event("x")])
    torn = [b'{"v":1,"seq":2,"chan\n', b'{"v":1,"event":\n']
    data = load(
        b"".join([b"[INFO] title\n", good, torn[0], good, torn[1], good, good, b"{}\n", b'{"a'])
    )
    assert data.column("select count(*) from events") == [4]
    assert [(fault["line"], fault["cause"]) for fault in data.skipped.lines] == [
        (1, "not a JSON object"),
        (3, "the JSON is cut short"),
        (5, "invalid JSON: expecting ',' delimiter"),
        (8, "`type` is missing or is not a string"),
        (9, "the JSON is cut short"),
    ]


def test_a_cut_archive_gives_what_it_holds(load):
    data = load(gzip.compress(CLEAN.encode())[:-60])
    assert data.column("select count(*) > 10 from events") == [True]
    assert "gzip" in data.skipped.lines[-1]["cause"]


def test_seq_keeps_rising_across_a_restart_and_keeps_its_gaps(load):
    assert load(capture("two-sessions")).column("select seq from events") == list(range(1, 24))
    assert load(lines(ENVELOPES[4:10:5])).column("select seq from events") == [5, 10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"name,age\nkim,3\n", "line 1: not a JSON object"),
        (b'{"name": "a package"}', "`type` is missing"),
        (bytes(range(256)) * 50, "is not a recording"),
        (b'{"v":2,"kind":"session"}\n', "format version 2"),
    ],
)
def test_a_file_of_another_kind_says_so(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)
