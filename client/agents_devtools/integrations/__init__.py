"""Integrations that you turn on with one line. `devtools()` hooks agent frameworks by itself.

Nothing here imports the library that it watches.
"""

from typing import TYPE_CHECKING

_FILES = {
    "ConnectionMiddleware": "_asgi", "LogHandler": "_logging", "watch_mcp": "_mcp",
    "watch_retries": "_tenacity", "watch_scheduler": "_apscheduler",
}  # fmt: skip

if TYPE_CHECKING:
    from agents_devtools.integrations._apscheduler import watch_scheduler
    from agents_devtools.integrations._asgi import ConnectionMiddleware
    from agents_devtools.integrations._logging import LogHandler
    from agents_devtools.integrations._mcp import watch_mcp
    from agents_devtools.integrations._tenacity import watch_retries
else:

    def __getattr__(name):
        """Load each name on first use, to keep this package cheap for `devtools()` to import."""
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_FILES[name]}"), name)


__all__ = ["ConnectionMiddleware", "LogHandler", "watch_mcp", "watch_retries", "watch_scheduler"]
