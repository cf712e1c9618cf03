"""LangGraph's pauses at `interrupt_before` and `interrupt_after`, which raise nothing.

They are reported only to handlers in a run's own config, which the process-wide handler is not.
"""

from types import ModuleType

from agents_devtools._integration import Integration
from agents_devtools.integrations._langchain import pause


def install(integration: Integration, callbacks: ModuleType) -> None:
    handler = callbacks.GraphCallbackHandler()
    handler.run_inline = True
    handler.on_interrupt = integration.guard(lambda event: pause(event.run_id))
    integration.after(
        callbacks,
        "_configure_graph_callbacks",
        lambda manager: manager.add_handler(handler, inherit=False),
    )
