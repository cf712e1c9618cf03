"""Classify the spans of Google ADK, Strands, Agent Framework and AutoGen by their names.

They set most attributes after a span has started, which is too late to match it with its request.
"""

from agents_devtools_protocol.values import Object

_FRAMEWORKS = ("gcp.vertex.agent", "strands.telemetry.tracer", "agent_framework", "autogen-core")
_CALLS = ("chat", "generate_content", "text_completion")
# A span's name is its operation, and then what it works on.
_SUBJECTS = {"invoke_agent": "gen_ai.agent.name", "execute_tool": "gen_ai.tool.name"}
_RUNS = ("invoke_", "invocation", "workflow.run")
_BOOKKEEPING = (
    "create_agent", "workflow.build", "edge_group.process", "message.send",
    "execute_event_loop_cycle", "execute_tool (merged)",
)  # fmt: skip


def is_framework(scope: str) -> bool:
    return scope in _FRAMEWORKS


def is_bookkeeping(scope: str, name: str) -> bool:
    return scope in _FRAMEWORKS and name.startswith(_BOOKKEEPING)


def may_be_a_run(name: str) -> bool:
    return name.startswith(_RUNS)


def implied_attributes(scope: str, name: str) -> Object:
    if scope not in _FRAMEWORKS:
        return {}
    operation, _, subject = name.partition(" ")
    if operation in _SUBJECTS and subject:
        return {"gen_ai.operation.name": operation, _SUBJECTS[operation]: subject}
    is_known = operation in (*_CALLS, *_SUBJECTS, "invoke_workflow")
    return {"gen_ai.operation.name": operation} if is_known else {}
