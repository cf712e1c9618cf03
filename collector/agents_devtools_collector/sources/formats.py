"""The formats of saved spans and of session logs, each known by one of its objects."""

from collections.abc import Callable, Iterable

from agents_devtools_collector.sources.otlp import from_console, from_jaeger, from_json
from agents_devtools_collector.sources.transcripts import claude_code, codex
from agents_devtools_collector.sources.transcripts.steps import LogReader
from agents_devtools_collector.store.entries import Fields
from agents_devtools_protocol.otel.records import Record
from agents_devtools_protocol.values import Object

Recognises = Callable[[Fields], bool]
ReadSpans = Callable[[Object], Iterable[Record]]

_SPANS: dict[Recognises, ReadSpans] = {
    lambda fields: not from_json.SIGNAL_KEYS.isdisjoint(fields): from_json.read_document,
    from_jaeger.is_trace: from_jaeger.read_trace,
    from_console.is_record: from_console.read_record,
}
_LOGS: dict[Recognises, Callable[[], LogReader]] = {
    claude_code.recognises: claude_code.ClaudeCode,
    codex.recognises: codex.Codex,
}


def spans_reader_of(fields: Fields) -> ReadSpans | None:
    return next((read for recognises, read in _SPANS.items() if recognises(fields)), None)


def log_reader_of(fields: Fields) -> LogReader | None:
    return next((make() for recognises, make in _LOGS.items() if recognises(fields)), None)
