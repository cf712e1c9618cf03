"""What `devtools()` does to the process: which frameworks it hooks, and what it keeps back."""

import pytest

from tests.client.integrations import test_langchain, test_openai_agents, test_pydantic_ai
from tests.client.integrations.cases import Case, Host
from tests.support import run_agent, run_unhooked, wait_for


def test_it_imports_no_framework_and_nothing_but_msgspec(shared_collector):
    source = """
        import subprocess, sys

        def imported_by(code):
            report = "; import sys; print(*{name.split('.')[0] for name in sys.modules})"
            printed = subprocess.check_output([sys.executable, "-c", code + report], text=True)
            return set(printed.split()) - sys.stdlib_module_names

        ours = "import agents_devtools.integrations; agents_devtools.devtools()"
        print(*sorted(imported_by(ours) - imported_by("import msgspec")))
    """
    assert run_agent(source, shared_collector.url) == "agents_devtools agents_devtools_protocol\n"


def test_only_a_replay_imports_the_relay(shared_collector):
    source = """
        import aiohttp, http.client, httpx, sys, urllib3

        ours = [name.rpartition(".")[2] for name in sys.modules if "devtools._http." in name]
        print(*sorted({"aiohttp", "http_client", "httpx", "relay", "sockets"}.intersection(ours)))
    """
    assert run_agent(source, shared_collector.url) == "aiohttp http_client httpx\n"


def test_a_version_that_does_not_fit_is_left_untouched_and_reported(collector, tmp_path):
    library = tmp_path / "openai"
    library.mkdir()
    (library / "__init__.py").write_text("from . import _base_client\n__version__ = '99.0'")
    (library / "_base_client.py").write_text("class SyncAPIClient:\n    def request(self): ...")
    (tmp_path / "agents.py").write_text("'The program has a module of this name itself.'")
    source = """
        import agents, importlib.machinery, openai, sys

        assert not hasattr(openai._base_client.SyncAPIClient.request, "__wrapped__")
        assert type(openai.__loader__) is importlib.machinery.SourceFileLoader
        assert openai.__spec__.loader is openai.__loader__
        assert "agents" not in sys.modules["agents_devtools._patching.frameworks"].hooked_modules()
        devtools(integrations=["langchian"])
    """
    run_agent(source, collector.url, env={"PYTHONPATH": str(tmp_path)})
    assert collector.rows("select distinct type, level from events") == [
        ["devtools:integration", "warn"]
    ]
    misfit, misspelt = collector.column("select payload from events order by seq")
    assert (misfit["integration"], misfit["version"]) == ("openai", "99.0")
    assert misfit["reason"].startswith("Turned off")
    assert misspelt["integration"] == "langchian"


def test_only_what_is_chosen_is_hooked(shared_collector, environment):
    host = Host(environment)
    try:
        hooked = host.run("""
            import os, sys
            from opentelemetry.sdk.trace import SynchronousMultiSpanProcessor as Processors

            finders, result = list(sys.meta_path), []
            for options in (
                {"enabled": False}, {"integrations": False}, {"integrations": ["openai"]}, {}
            ):
                devtools(**options)
                result.append([sys.meta_path != finders, hasattr(Processors.on_end, "__wrapped__")])
        """)
    finally:
        host.stop()
    assert hooked == [[False, False], [False, False], [True, False], [True, True]]


@pytest.mark.slow
def test_without_content_no_prompt_result_or_message_leaves(shared_collector, model, environment):
    runs = {
        test_openai_agents: "await streamed(forecaster(responses), prompt)",
        test_langchain: "list(forecaster(gpt).stream(asking(prompt), stream_mode='messages'))",
        test_pydantic_ai: "await forecaster(claude).run(prompt)",
    }
    host = Host(environment)
    try:
        host.run("devtools(capture_content=False)")  # the later hooks do not ask for it
        case = Case(host, shared_collector, model)
        for module, run in runs.items():
            host.run(module.PROGRAM.replace("devtools()", "devtools(name=case)"))
            host.run(f"""
                for prompt in ("Weather in Paris?", "Weather in Lyon?"):
                    try:
                        {run}
                    except Exception: ...
            """)
    finally:
        host.stop()
    sent = case.everything_sent().lower()
    assert [
        word for word in ("paris", "lyon", "umbrella", "no such", "help.") if word in sent
    ] == []
    assert set(case.column("coalesce(input, output)")) == {None}
    assert case.column("status", "parent_id is null") == ["ok", "error"] * 3
    case.assert_tokens_are_those_served()


@pytest.mark.slow
def test_a_program_that_imports_first_and_exits_with_a_stream_open(collector, environment):
    source = """
        from langchain_core.runnables import RunnableLambda
        import openai

        chain = RunnableLambda(len, name="chain")
        chain.invoke("before the hook")
        devtools()
        chain.invoke("after")
        kept = openai.OpenAI().responses.create(model="m", input="Hello", stream=True)
    """
    quiet = {"PYTHONWARNINGS": "ignore::ResourceWarning"}  # of the stream's own socket
    run_unhooked(source, collector.url, environment | quiet)
    wait_for(lambda: not collector.rows("from spans where status = 'running'"))
    chain, call = collector.rows("select name, status, output from spans order by first_seq")
    assert chain == ["chain", "ok", 5]
    assert call[1] in ("cancelled", "interrupted")  # by whether Python finalised the stream
