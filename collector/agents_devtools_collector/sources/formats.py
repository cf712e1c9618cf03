"""The formats of saved spans and of session logs, each known by one of its objects."""

from collections.abc import Callable, Iterable

from agents_devtools_collector.sources.otlp import from_console, from_jaeger, from_json
from agents_devtools_collector.sources.transcripts import claude_code, codex
from agents_devtools_collector.sources.transcripts.steps import LogReader
from agents_devtools_collector.store.entries import Fields
from agents_devtools_protocol.otel.records import Record
from agents_devtools_protocol.values import Object


def spans_reader_of(fields: Fields) -> Callable[[Object], Iterable[Record]] | None:
    if not from_json.SIGNAL_KEYS.isdisjoint(fields):
        return from_json.read_document
    if from_jaeger.is_trace(fields):
        return from_jaeger.read_trace
    return from_console.read_record if from_console.is_record(fields) else None


def log_reader_of(fields: Fields) -> LogReader | None:
    if claude_code.recognises(fields):
        return claude_code.ClaudeCode()
    return codex.Codex() if codex.recognises(fields) else None
