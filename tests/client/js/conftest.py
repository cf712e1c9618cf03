import fcntl
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.client.js.workers import EXAMPLE, run
from tests.support import cli


@pytest.fixture(scope="session")
def sdk_modules():
    """The example's packages. CLOUDFLARE_MODULES names a node_modules with other versions."""
    if chosen := os.environ.get("CLOUDFLARE_MODULES"):
        return Path(chosen).resolve()
    with (EXAMPLE / "package.json").open() as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX)  # test processes share the folder
        if not (EXAMPLE / "node_modules" / ".package-lock.json").exists():
            run("npm", "install", cwd=EXAMPLE, timeout=900)
    return EXAMPLE / "node_modules"


@pytest.fixture(scope="module")
def project(sdk_modules, tmp_path_factory):
    """A copy of the example, with the client as `js-client` packs it now."""
    folder = tmp_path_factory.mktemp("project")
    local = shutil.ignore_patterns("node_modules", ".wrangler", ".dev.vars")
    shutil.copytree(EXAMPLE, folder, ignore=local, dirs_exist_ok=True)
    modules = folder / "node_modules"
    modules.mkdir()
    for package in sdk_modules.iterdir():
        if package.name != "agents-devtools" and not package.name.startswith("."):
            (modules / package.name).symlink_to(package)
    with tarfile.open(folder / cli("js-client", cwd=folder).stdout.strip()) as tarball:
        for member in tarball:
            path = modules / "agents-devtools" / member.name.removeprefix("package/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tarball.extractfile(member).read())
    return folder
