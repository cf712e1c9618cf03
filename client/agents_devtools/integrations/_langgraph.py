"""LangGraph's pauses at `interrupt_before` and `interrupt_after`.

Version 1.0 has no callback for them. In every version they end the graph's loop with an exception,
which the loop itself swallows, so that is where they are watched.
"""

from types import ModuleType
from typing import Any

from agents_devtools._patching.integration import Integration
from agents_devtools.integrations._langchain import pause, status_of


def install(integration: Integration, loops: ModuleType) -> None:
    def ending(loop: Any, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if status_of(error) == "waiting" and loop.manager is not None:
            pause(loop.manager.run_id)

    with integration.optional("a pause before or after a node"):
        integration.before(loops.PregelLoop, "_suppress_interrupt", ending)
