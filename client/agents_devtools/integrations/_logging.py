"""Log records, as `log` events."""

import logging

from agents_devtools._tracing.exceptions import stack_of
from agents_devtools._tracing.hook import Hook
from agents_devtools._tracing.span import enclosing_span
from agents_devtools._values.encoding import text, without_keys

_LEVELS = ((logging.ERROR, "error"), (logging.WARNING, "warn"), (logging.INFO, "info"))


class LogHandler(logging.Handler):
    """Sends each record with the span that it was logged in.

    With `capture_content=False`, only the message's format string is sent, not its arguments.
    """

    def __init__(self, observability: Hook, level: int | str = logging.NOTSET) -> None:
        super().__init__(level)
        self._emitter = observability._emitter

    def emit(self, record: logging.LogRecord) -> None:
        emitter = self._emitter
        if not emitter.is_on:
            return
        try:
            span = enclosing_span()
            error = record.exc_info[1] if record.exc_info else None
            payload = {
                "level": next(
                    (name for least, name in _LEVELS if record.levelno >= least), "debug"
                ),
                "logger": record.name,
                "message": without_keys(text(self._message(record), 100_000)),
                "error": None if error is None else emitter.describe(error),
                "stack": None if error is None else stack_of(error, False)["stack"],
                "spanId": span and span.span_id,
                "runId": span and span.run_id,
            }
            emitter.report("log", payload)
        except Exception:
            emitter.count_loss()

    def _message(self, record: logging.LogRecord) -> object:
        if not self._emitter.captures_content:
            return record.msg if type(record.msg) is str else f"<{type(record.msg).__name__}>"
        try:
            return record.getMessage()
        except Exception:  # arguments that do not fit the format
            return record.msg
