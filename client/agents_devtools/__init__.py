"""The agent's side of agents-devtools: `observability = devtools()`.

PYTEST_DONT_REWRITE, or pytest warns that `run` has imported this before it.
"""

import sys

# A sandbox such as Temporal's imports the program again for each workflow. Each new copy of the
# client would start a thread and patch every library again, so all copies share the first one.
sys.modules.update(vars(sys).get("_agents_devtools_modules", {}))

from agents_devtools._tracing.hook import Hook, devtools  # noqa: E402
from agents_devtools._tracing.lifecycle import Connection, Recovery, Schedule  # noqa: E402
from agents_devtools._tracing.span import Span  # noqa: E402
from agents_devtools_protocol import __version__  # noqa: E402

__all__ = ["Connection", "Hook", "Recovery", "Schedule", "Span", "__version__", "devtools"]

vars(sys)["_agents_devtools_modules"] = {
    name: module
    for name, module in sys.modules.copy().items()
    if name.startswith("agents_devtools._")
}
