"""The `agent_trace` fixture. Until a test asks for it, nothing is imported, started or hooked."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agents_devtools_collector.testing.recorder import Recorder
    from agents_devtools_collector.testing.trace import AgentTrace


@pytest.fixture(scope="session")
def _agent_trace_recorder(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Recorder"]:
    try:
        from agents_devtools_collector.testing.recorder import Recorder
    except ModuleNotFoundError as error:
        message = (
            f"agent_trace needs the collector, and only the client is installed (missing: "
            f"{error.name}). Install agents-devtools with its dependencies."
        )
        raise pytest.fail.Exception(message, pytrace=False) from None
    recorder = Recorder(tmp_path_factory)
    pytestconfig.pluginmanager.register(recorder)
    yield recorder
    pytestconfig.pluginmanager.unregister(recorder)
    recorder.close()


@pytest.fixture
def agent_trace(_agent_trace_recorder: "Recorder") -> Iterator["AgentTrace"]:
    """What agents report during this test: its runs, findings and SQL, with assertions."""
    with _agent_trace_recorder.capturing() as trace:
        yield trace
