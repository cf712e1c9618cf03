"""Pack the JavaScript client, which ships inside this distribution, for npm."""

import gzip
import io
import tarfile
from pathlib import Path

import click

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.javascript import package_folder
from agents_devtools_collector.base.whole_file import drafting
from agents_devtools_protocol import __version__

_PUBLISHED = ("package.json", "src/*.*js", "src/wire/*", "types/*.d.ts")


def pack() -> None:
    name = f"agents-devtools-{__version__}.tgz"
    tarball = _pack(Path(package_folder()))
    try:
        with drafting(Path(name)) as draft:
            draft.write_bytes(tarball)
    except OSError as error:
        raise InputError(f"Cannot write {name} in this folder: {error.strerror}.") from None
    # The path is relative, so that the package.json that npm writes works on every machine.
    click.echo(f"./{name}")


def _pack(folder: Path) -> bytes:
    """Leave out times and owners, so that packing again keeps a lock file's hash valid."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in sorted(path for pattern in _PUBLISHED for path in folder.glob(pattern)):
            content = path.read_bytes()
            member = tarfile.TarInfo(f"package/{path.relative_to(folder).as_posix()}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(archive.getvalue(), mtime=0)
