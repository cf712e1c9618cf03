import pytest

from tests.client.integrations.scripted import KEY, ScriptedModel

pytest.register_assert_rewrite("tests.client.integrations.cases")

from tests.client.integrations.cases import Case, Host  # noqa: E402


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as server:
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture(scope="session")
def environment(shared_collector, model):
    """Points the frameworks at the scripted model, with their own telemetry off."""
    return {
        "AGENTS_DEVTOOLS_URL": shared_collector.url,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "PYDANTIC_AI_NO_BANNER": "1",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "DO_NOT_TRACK": "1",
        "NO_PROXY": "127.0.0.1",
    }


@pytest.fixture(scope="module")
def host(request, environment):
    """A process that has run the test module's `PROGRAM`."""
    host = Host(environment)
    try:
        host.run(request.module.PROGRAM)
        yield host
    finally:
        host.stop()


@pytest.fixture
def case(request, host, shared_collector, model):
    case = Case(host, shared_collector, model)
    yield case
    model.release.set()
    assert KEY not in case.everything_sent()
    if "misfit" not in request.node.name:
        assert case.rows("payload", "type = 'devtools:integration'", "events") == []
