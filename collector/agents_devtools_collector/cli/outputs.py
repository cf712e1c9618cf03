"""Refuse an output that would change the command's own input, or destroy a recording.

The file readers are imported only when there is a file to read, since `run` waits for this module.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from agents_devtools_collector.base.errors import InputError
from agents_devtools_collector.base.file_lock import is_locked
from agents_devtools_collector.settings import Settings

_STDIN, _STDOUT = 0, 1


def check_rerun(replay: str, settings: Settings) -> None:
    """Raises InputError if a re-run would write into what it replays."""
    archive = settings.archive
    if archive and archive.startswith("file://"):
        from urllib.request import url2pathname

        archive = url2pathname(urlsplit(archive).path)
    for flag, output in (("--record", settings.record), ("--archive", archive)):
        if output and (_lies_in(str(output), replay) or _is_read(Path(output), (replay,))):
            raise InputError(
                f"{flag} {output} would write into {replay}, which is being replayed. "
                f"Give {flag} another place."
            )


def check_export(output: str, files: tuple[str, ...], settings: Settings) -> None:
    """Raises InputError unless `output` is new, an earlier export, or not a format we read."""
    inputs = (*files, *([str(settings.prices)] if settings.prices else ()))
    try:
        if output == "-" and _is_read(_STDOUT, inputs):
            raise InputError("Standard output goes to one of the files being read.")
        if output != "-" and (problem := _problem_with(Path(output), inputs)):
            raise InputError(f"{problem}. Choose another name.")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None


def _problem_with(target: Path, inputs: tuple[str, ...]) -> str | None:
    from agents_devtools_collector.cli.exported import is_original

    if not target.exists():
        return None
    if not target.is_file():
        return f"{target} is not a regular file"
    if _is_read(target, inputs):
        return f"{target} is one of the files being read"
    if is_locked(target):
        return f"A collector is recording to {target}"
    if is_original(target):
        return f"{target} is a recording or a log, and export replaces only what it wrote itself"
    return None


def _lies_in(output: str, folder: str) -> bool:
    """Return whether `output` is `folder` or is inside it. Neither has to exist."""
    if "://" in folder:
        return f"{output}/".startswith(f"{folder.rstrip('/')}/")
    place = Path(os.path.realpath(output))
    # A link in the folder is read as part of the folder, wherever it points.
    named = Path(os.path.realpath(Path(output).parent), Path(output).name)
    parents = (*place.parents, *named.parents)
    return place == Path(os.path.realpath(folder)) or any(_is_same(one, folder) for one in parents)


def _is_read(output: Path | int, inputs: tuple[str, ...]) -> bool:
    """Return whether `output`, a path or a file descriptor, is one of the files being read."""
    status = _status(output)
    is_file = status is not None and stat.S_ISREG(status.st_mode)
    return is_file and any(_is_same(output, file) for name in inputs for file in _files_of(name))


def _files_of(name: str) -> Iterator[Path | int]:
    """Yield every file that a command reads when it is given `name`."""
    from agents_devtools_collector.history.sessions import named
    from agents_devtools_collector.sources.log_folders import logs_at

    if name == "-":
        yield _STDIN
        return
    yield from (session.path for session in named(name) or ())
    yield (path := Path(name))
    with suppress(OSError):  # the command reports the error when it reads the file
        if path.is_file() or path.is_dir():
            yield from path.glob("day=*/**/*")
            yield from logs_at(path)


def _is_same(*files: Path | str | int) -> bool:
    one, other = map(_status, files)
    return one is not None and other is not None and os.path.samestat(one, other)


def _status(file: Path | str | int) -> os.stat_result | None:
    try:
        return os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None
