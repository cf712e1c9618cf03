import os
import venv

import pytest

from tests.client.integrations.scripted import ScriptedModel


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """With no package at all."""
    venv.create(folder := tmp_path_factory.mktemp("bare"), symlinks=True)
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def environment(shared_collector):
    with ScriptedModel() as model:
        given = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        yield given | {"MODEL": model.url, "AGENTS_DEVTOOLS_URL": shared_collector.url}
        model.shutdown()
