"""One line each for what keeps an agent alive. Agent frameworks need none: `devtools()` hooks them.

Nothing here imports the library that it watches.
"""

from agents_devtools.integrations._apscheduler import watch_scheduler
from agents_devtools.integrations._asgi import ConnectionMiddleware
from agents_devtools.integrations._logging import LogHandler
from agents_devtools.integrations._mcp import watch_mcp
from agents_devtools.integrations._tenacity import watch_retries

__all__ = ["ConnectionMiddleware", "LogHandler", "watch_mcp", "watch_retries", "watch_scheduler"]
