"""LangGraph's pauses at `interrupt_before` and `interrupt_after`, which raise nothing.

They are told only to handlers in a run's own config, which the process-wide handler is not.
"""

from types import ModuleType
from typing import Any

from agents_devtools._frameworks import Function, Integration
from agents_devtools.integrations._langchain import pause


def install(integration: Integration, callbacks: ModuleType) -> None:
    handler = callbacks.GraphCallbackHandler()
    handler.run_inline = True
    handler.on_interrupt = integration.guard(lambda event: pause(event.run_id))
    add_handler = integration.guard(lambda manager: manager.add_handler(handler, inherit=False))

    def configuring(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            manager = original(*args, **kwargs)
            add_handler(manager)
            return manager

        return call

    integration.patch(callbacks, "_configure_graph_callbacks", configuring)
