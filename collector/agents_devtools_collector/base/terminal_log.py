"""The logger for the warnings and errors that the collector prints."""

import sys
from functools import cache
from typing import Any


@cache
def logger() -> Any:
    import structlog  # it adds a fifth to the start-up time, and most runs log nothing

    return structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True),
        ],
    )
