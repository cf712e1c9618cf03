import json
import sys
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_devtools_collector.recording import redaction
from agents_devtools_collector.recording.redaction import Redactor

# Made up, and put together here so that no scanner takes them for real.
SECRET = "q7" * 20
SHAPES = [
    *(f"{start}{SECRET}" for start in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-", "sk_live_")),
    f"AIza{SECRET[:35]}",
    f"eyJ{SECRET}.{SECRET}.{SECRET}",
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{SECRET}\n-----END RSA " + "PRIVATE KEY-----",
]


def cleaned(payload, redactor=None):
    line = json.dumps({"v": 1, "payload": payload}).encode() + b"\n"
    before, middle, after, _ = (redactor or Redactor()).clean(b"{}\n" + line + b"{}\n").split(b"\n")
    assert before == after == b"{}"
    return json.loads(middle)["payload"]


def test_a_key_inside_a_json_string_goes_and_its_neighbours_stay():
    settings = {"api_key": "made up", "max_tokens": 100, "session_id": SECRET, "author": "Kim"}
    assert json.loads(cleaned({"attribute": json.dumps(settings)})["attribute"]) == settings | {
        "api_key": "[redacted]"
    }
    twice = json.loads(json.loads(cleaned(json.dumps(json.dumps(settings)))))
    assert twice == cleaned(settings) == settings | {"api_key": "[redacted]"}


@pytest.mark.parametrize(
    "payload",
    [
        *(f"The call with\n{shape} failed" for shape in SHAPES),
        {"headers": {"Authorization": [f"Basic {SECRET}"]}},
        {"OPENAI_API_KEY": SECRET},
        {"clientSecret": SECRET},
        {"token": SECRET},
        f"postgres://shop:{SECRET}@db/orders",
        f"GET /models?key={SECRET}&alt=sse",
        f"401 for headers {{'x-api-key': '{SECRET}'}}",
        f"curl -H 'Authorization: Bearer {SECRET}'",
        f"Client(password='{SECRET}')",
        f"headers:\n  x-api-key: {SECRET}\n",
        f"Ocp-Apim-Subscription-Key: {SECRET}",
        f"Authorization: Basic {SECRET}==",
        f"키는sk-{SECRET}입니다",
        f"password={SECRET}&secret={SECRET} sk-{SECRET},sk-{SECRET}",
        f"Host: a\nCookie: a=b; session={SECRET}",
    ],
    ids=lambda payload: str(payload)[:28],
)
def test_credentials_go(payload):
    result = json.dumps(cleaned(payload))
    assert ("q7q7" in result, "[redacted]" in result) == (False, True)


def test_what_only_looks_like_one_stays():
    harmless = {
        "inputTokens": 5,
        "token": "Hello",
        "next_page_token": SECRET,
        "cache_key": SECRET,
        "schema": {"password": {"type": "string"}},
        "id": f"task-{SECRET}",
        "text": "Your password: forgotten? The secret: patience. See https://example.com/@kim",
        "image": f"data:image/png;base64,{SECRET}/AIza{SECRET}+eyJ{SECRET}/AKIA{SECRET}",
        "big": 2**70,
    }
    assert cleaned(harmless) == harmless


def test_patterns_of_ones_own():
    assert cleaned({"note": "고객 CUST-123"}, Redactor([r"CUST-\d+"])) == {
        "note": "고객 [redacted]"
    }


PIECES = st.sampled_from(
    ['"', "\\", "'", ":", "=", " ", "\n", "한", "api_key", "token", "://", "@", *SHAPES]
)
TEXT = st.lists(PIECES).map("".join)


@given(
    st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))
)
@settings(derandomize=True, deadline=None)
def test_a_line_stays_json_of_the_same_shape(payload):
    assert type(cleaned(payload)) is type(payload)


def test_without_the_search_library_the_same_is_found(monkeypatch):
    payload = [*SHAPES, {"password": "x"}, f"token={SECRET}", "harmless"]
    expected = cleaned(payload)
    monkeypatch.setitem(sys.modules, "ahocorasick_rs", None)
    monkeypatch.setattr(redaction, "_hint_finder", cache(redaction._hint_finder.__wrapped__))
    assert cleaned(payload) == expected != payload
