"""The `agent_trace` fixture and the mark `agent_replay`. Until a test asks for one, nothing is
imported, started or hooked."""

import re
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agents_devtools_collector.testing.recorder import Recorder
    from agents_devtools_collector.testing.replaying import Replaying
    from agents_devtools_collector.testing.trace import AgentTrace

_REPLAYING: "pytest.StashKey[Replaying]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--agent-record",
        action="store_true",
        help="Run the tests that are marked agent_replay against the provider, and save the calls.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agent_replay(path=None, strict=False, live_tools=()): replay from a recording",
    )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, object, object]:
    """A module may make its client at import, which takes a key."""
    with pytest.MonkeyPatch.context() as patch:
        if isinstance(collector, pytest.Module) and not collector.config.option.agent_record:
            files = (collector.path.parent / "recordings" / collector.path.stem).glob("*.json")
            texts = (path.read_text("utf-8", "replace") for path in files)
            if urls := {url for text in texts for url in re.findall(r'"url": "(http.*?)"', text)}:
                from agents_devtools_collector.replay.keys import missing_keys

                for name, value in missing_keys(urls).items():
                    patch.setenv(name, value)
        return (yield)


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function) and item.get_closest_marker("agent_replay"):
        item.fixturenames = ["_agent_replay", *item.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    if (replaying := item.stash.get(_REPLAYING, None)) is None:
        return (yield)
    try:
        result, replaying.has_passed = (yield), True
    finally:
        if replaying.rerun:
            item.add_report_section("call", "replay", replaying.rerun.account.closing())
        replaying.fail_on_a_miss()
    return result


@pytest.fixture
def _agent_replay(request: pytest.FixtureRequest) -> Iterator[None]:
    recorder, _, folder = map(
        request.getfixturevalue, ("_agent_trace_recorder", "agent_trace", "tmp_path")
    )
    from agents_devtools_collector.testing.replaying import Replaying

    mark = request.node.get_closest_marker("agent_replay")
    replaying = request.node.stash[_REPLAYING] = Replaying(request.node, mark, recorder, folder)
    if request.config.option.agent_record:
        recorder.hook()
        yield
        replaying.save()
    else:
        with replaying.replaying():
            yield
        replaying.fail_on_a_miss()  # in another fixture's teardown
    del request.node.stash[_REPLAYING]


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
