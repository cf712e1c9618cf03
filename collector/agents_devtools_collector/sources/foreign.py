"""Guess what kind of file this is, for the error message, when we cannot read it."""

import re
from collections.abc import Collection

WHAT_WE_READ = (
    "We read recordings, OpenTelemetry traces (OTLP JSON, Jaeger's JSON, Python's console "
    "exporter), session logs of Claude Code and Codex, lists of messages, request bodies, and "
    "agents' SSE streams."
)
_OVER_OTLP = ". Its SDK can send to a running collector over OTLP"
# Each key lists the members that identify a JSON object of that kind.
_OBJECTS = {
    "trace observations": "a trace from Langfuse" + _OVER_OTLP,
    "traceId parentObservationId": "observations from Langfuse" + _OVER_OTLP,
    "htmlPath projectId": "traces from Langfuse" + _OVER_OTLP,
    "run_type inputs": "runs from LangSmith" + _OVER_OTLP,
    "info data": "a trace from MLflow" + _OVER_OTLP,
    "traceId localEndpoint": "a Zipkin trace",
    "context.span_id": "spans from Phoenix",
    "type session_id": "Claude Code's JSON output. Open its log, in ~/.claude/projects",
    "type thread_id": "Codex's JSON output. Open its log, in ~/.codex/sessions",
    "sessionId projectHash": "a session of Gemini CLI",
    "display project": "Claude Code's list of prompts. Its logs are in ~/.claude/projects",
    "session_id ts text": "Codex's list of prompts. Its logs are in ~/.codex/sessions",
    "mapping title": "an export of ChatGPT's conversations",
    "choices model": "a model's reply, without its request",
    "candidates": "a model's reply, without its request",
    "traceEvents": "a Chrome trace",
    "cells nbformat": "a Jupyter notebook",
    "log": "an HTTP archive (HAR) or a log",
    "type timestamp": "another program's log",
    "level": "another program's log",
}
_BEGINNINGS = {
    r"PK\x03\x04": "a zip file. Unpack it first",
    r"(?s)BZh\d|.7zXZ|.{257}ustar": "a packed file. Unpack it first",
    r"PAR1": "a Parquet file. If it is of an archive, give the archive's folder",
    r"SQLite format": "an SQLite database",
    r"(?s).{4,8}DUCK": "a DuckDB database",
    r"(?s)\n.*service\.name[\x12]": "OTLP protobuf. Post it to a running collector's /v1/traces",
    r"(?s).{0,512}[\0-\x06]": "binary data",
    r"(?s)\{\n\s+(?:resource|traceId): ": "the output of JavaScript's console exporter, "
    "which is no JSON. Use its OTLP exporter",
    r"interactions:|http_interactions:": "a VCR cassette",
    r"\s*<": "HTML or XML",
    r"[\w\" .-]+(?:[,;\t][\w\" .-]+)+\r?\n": "a table, as CSV",
    r"\s*[\[{]\s*[\"{\[\]}]": "JSON of another kind",
    r"\s*\S": "plain text",
}


def by_members(members: Collection[str]) -> str | None:
    fitting = (what for keys, what in _OBJECTS.items() if all(k in members for k in keys.split()))
    return next(fitting, None)


def by_beginning(text: str) -> str | None:
    return next((what for start, what in _BEGINNINGS.items() if re.match(start, text)), None)
