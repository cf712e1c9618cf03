"""Every search takes words in any order and phrases in quotes, however the text is stored."""

import json

import pytest

from agents_devtools_collector.base.search_terms import excerpt, terms_of
from agents_devtools_collector.index.queries import read_rows
from agents_devtools_collector.reports.data import LocalData
from agents_devtools_collector.reports.search import search_steps
from tests.conftest import Loaded
from tests.support import span

TEXT = 'Refund the\n  Order, said "Zoë"\nother: C:\\new\\ΟΔΟΣ 주문 (50%)'
PADDING = "lorem ipsum " * 2_000
STORED = {
    "short": {"input": TEXT},
    "blob": {"input": PADDING + TEXT + PADDING},
    "arguments": {"input": {"prompt": json.dumps({"q": TEXT}, ensure_ascii=False)}},
    "abridged": {"error": PADDING + TEXT + PADDING, "status": "error"},
}
FOUND = [
    "order refund",
    "  refund \n ORDER  ",
    '"refund the order"',
    "“the   order” zoë",
    '"the ord',
    'said "Zoë"',
    "new refund",
    "C:\\new",
    "οδος 주문 (50%)",
    "the\\n",
]
NOT_FOUND = ["refund tide", '"order refund"', '"refund order"', "refund .*"]


@pytest.fixture(scope="module")
def index(engine):
    events = [span(name, run=name, kind="tool", **fields) for name, fields in STORED.items()]
    loaded = Loaded(engine, [*events, span("else", run="else", input="Refund")])
    yield loaded.index
    loaded.index.close()


def counts(index, search):
    given = {"search": search, "limit": 9, "skip": 0, "until": 99, "longest": 9}
    names = ("stream_rows", "tail", "runs", "run_outlines", "search_steps")
    return {name: len(read_rows(index, name, given)) for name in names}


@pytest.mark.parametrize("search", FOUND + NOT_FOUND)
def test_every_query_agrees(index, search):
    found = counts(index, search)
    assert found == dict.fromkeys(found, len(STORED) * (search in FOUND))
    assert all(one.is_in(TEXT) for one in terms_of(search)) == (search in FOUND)


@pytest.mark.parametrize(
    ("search", "text"),
    [
        ("\\" * 40, "\\" * 99),
        ("\\n " * 40, "\\n" * 99),
        ('\\"' * 40, '\\\\\\"' * 40),
    ],
)
def test_a_near_miss_among_many_escapes_does_not_backtrack_without_end(search, text):
    [term] = terms_of(f"a{search}x" if " " not in search else f'"a{search}x"')
    assert (term.is_in(f"a{text}x"), term.is_in(f"a{text}y x")) == (True, False)


def test_words_may_be_in_different_fields_but_a_phrase_may_not(index):
    def rows(name, search):
        return len(read_rows(index, name, {"search": search, "limit": 9, "skip": 0, "until": 99}))

    assert rows("stream_rows", "east span:end zoë") == 4
    assert rows("stream_rows", '"span:end shop"') == 0
    assert rows("stream_rows", "  ") == rows("runs", ' "" ') == 5
    assert rows("runs", "shop/east blob zoë") == 1
    assert rows("instances", "east shop") == 1


def test_the_letter_of_an_escape_begins_no_word(index):
    for search in ("nother", "refund nother", "nother zoë"):
        found = search_steps(LocalData(index), search, 0, 9)
        # In JSON within JSON, a line break looks like a backslash of the text's own.
        assert [one["run_id"] for one in found] == ["arguments"]


def test_an_excerpt_has_each_term(index):
    text = f"one\ntwo {'x' * 50} three four"
    parts = excerpt(text, terms_of('four "ONE two" thr hree'), 3, 9)
    assert parts == ["", "one two", " xx…xx ", "three", " ", "four", ""]
    hits = search_steps(LocalData(index), '주문 "the order"', 0, 9)
    [blob] = (one["excerpt"] for one in hits if one["run_id"] == "blob")
    assert 'Refund the Order, said "Zoë" other' in blob
    assert "주문" in blob


def test_a_pasted_page_is_found_as_words_and_as_a_phrase(index):
    for search in (f"{PADDING[:9_000]} {TEXT}", f'"{PADDING[:9_000]}"'):
        assert set(counts(index, search).values()) == {2}
