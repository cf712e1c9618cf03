"""What only a graph's loop knows: its pauses, and which of its steps are the framework's own.

LangGraph 1.0 has no callback for `interrupt_before` and `interrupt_after`. In every version they
end the loop with an exception, which the loop itself swallows, so that is where they are watched.
"""

from collections.abc import Iterator, Mapping
from types import MethodType, ModuleType
from typing import Any

from agents_devtools._patching.integration import Integration
from agents_devtools.integrations._langchain import note_framework_steps, pause, status_of

_FRAMEWORKS = ("langgraph.", "langchain.", "deepagents.")
_DECORATORS = "langchain.agents.middleware.types"  # its functions only call the user's


def _steps_of(nodes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The name and the runnable of each span that the nodes may begin."""
    for name, node in nodes.items():
        yield name, node.bound
        if inner := getattr(node.bound, "name", None):  # a node's function may have a span too
            yield inner, node.bound
        for writer in node.writers:
            branch = getattr(getattr(writer, "func", None), "__self__", None)
            if (router := getattr(branch, "path", None)) is not None:
                yield router.name, router


def _is_of_a_framework(runnable: Any) -> bool:
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None)
    # The user's subclass may inherit the method, and override those that it calls.
    owner = type(function.__self__) if type(function) is MethodType else function
    module = getattr(owner, "__module__", None)
    return type(module) is str and module.startswith(_FRAMEWORKS) and module != _DECORATORS


def _framework_steps(nodes: Mapping[str, Any]) -> frozenset[str]:
    """A name that the user's code has too is left out."""
    theirs: set[str] = set()
    own: set[str] = set()
    for name, runnable in _steps_of(nodes):
        (theirs if _is_of_a_framework(runnable) else own).add(name)
    if "call_model" in theirs:  # `create_react_agent` runs a step of its own inside that
        theirs.add("Prompt")
    return frozenset(theirs - own)


def install(integration: Integration, loops: ModuleType) -> None:
    def beginning(*_: object, nodes: Mapping[str, Any], manager: Any = None, **__: object) -> None:
        if manager is not None:
            note_framework_steps(manager.run_id, _framework_steps(nodes))

    def ending(loop: Any, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if status_of(error) == "waiting" and loop.manager is not None:
            pause(loop.manager.run_id)

    with integration.optional("a pause before or after a node"):
        integration.before(loops.PregelLoop, "_suppress_interrupt", ending)
    with integration.optional("which steps of a graph are the framework's own"):
        integration.before(loops.PregelLoop, "__init__", beginning)
