"""Turns the hook on in each Python of a command. `launch/hooking.py` is the other half.

Any Python may run this, back to 2.7, so its syntax is old and its types are in comments.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

_HERE = os.path.dirname(os.path.abspath(__file__))
_LENT = ("agents_devtools", "agents_devtools_protocol", "msgspec")
_IS_RERUN = bool(os.environ.get("_AGENTS_DEVTOOLS_RELAY"))


class _Lender:
    """The last of the finders, so the program's own copies win. It lends nothing else of ours."""

    def __init__(self):
        # type: () -> None
        folders = os.environ.get("_AGENTS_DEVTOOLS_LENT", "").split(os.pathsep)
        self._folders = dict(zip(_LENT, folders))

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> object
        if not self._folders.get(name):
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [self._folders[name]])


def _hook():
    # type: () -> None
    if tuple(sys.version_info) < (3, 11):
        _give_up("It needs Python 3.11 or later: install one, and run the program with that.")
        return
    lender = _Lender()
    sys.meta_path.append(lender)  # type: ignore[arg-type]
    try:
        # By name, since this runs on the agent's side and the collector never imports the client.
        if _IS_RERUN:  # `devtools` would hide a failure
            __import__("agents_devtools._relay")._relay.follow_the_environment()
            _lower_the_fence()
        __import__("agents_devtools").devtools()
    except Exception as error:
        sys.meta_path.remove(lender)  # type: ignore[arg-type]
        advice = "Install this in its environment: pip install 'msgspec>=0.18.6'"
        _give_up("%s (%s)" % (advice, repr(error)[:200]))
    else:
        _note("hooked")
        _stay_first_after_exec()


def _lower_the_fence():
    # type: () -> None
    """See `web/fence.py`. A variable that the command has set since then stays."""
    fence = os.environ.pop("_AGENTS_DEVTOOLS_FENCE", "{}")
    for name, (ours, original) in __import__("msgspec").json.decode(fence).items():
        if os.environ.get(name) == ours:
            del os.environ[name]
            os.environ.update({} if original is None else {name: original})


def _stay_first_after_exec():
    # type: () -> None
    """A wrapper such as `opentelemetry-instrument` puts a `sitecustomize` of its own before ours,
    and then becomes the program. Ours runs theirs, but theirs would not run ours."""

    def first(environment):
        # type: (Any) -> dict[str, str]
        others = environment.get("PYTHONPATH", "").split(os.pathsep)
        folders = [_HERE] + [one for one in others if one and one != _HERE]
        return dict(environment, PYTHONPATH=os.pathsep.join(folders))

    def execve(path, argv, env):
        # type: (Any, Any, Any) -> Any
        return real_execve(path, argv, first(env) if "_AGENTS_DEVTOOLS_LAUNCH" in env else env)

    def execv(path, argv):
        # type: (Any, Any) -> Any
        if os.environ.get("PYTHONPATH", "").split(os.pathsep)[0] == _HERE:
            return real_execv(path, argv)
        return execve(path, argv, os.environ)

    real_execv, real_execve = os.execv, os.execve
    os.execv, os.execve = execv, execve


def _give_up(advice):
    # type: (str) -> None
    python = "Python %d.%d at %r" % (sys.version_info[0], sys.version_info[1], sys.executable)
    if _IS_RERUN:  # its calls would reach the provider
        message = "%s cannot load the client, so a re-run does not start it. %s" % (python, advice)
        _note("stopped")
        try:
            os.write(2, ("agents-devtools: %s\n" % message).encode("utf-8"))
        finally:
            os._exit(2)
    message = "%s cannot load the client, and is not watched. %s" % (python, advice)
    _note("unhooked", message)
    # A stream that the program has redirected may be data to it, such as a tool's result.
    stream = os.fstat(2)
    is_ours = os.environ.get("_AGENTS_DEVTOOLS_STDERR") == "%d:%d" % (stream.st_dev, stream.st_ino)
    if is_ours and _note("told"):
        sys.stderr.write("agents-devtools: %s\n" % message)


def _note(name, text=""):
    # type: (str, str) -> bool
    """Leave word for the launcher. True for the first process to do so."""
    try:
        path = os.path.join(os.environ["_AGENTS_DEVTOOLS_NOTES"], name)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as note:
            note.write(text.encode("utf-8"))
    except (KeyError, OSError):
        return False
    return True


def _is_our_own_command():
    # type: () -> bool
    words = getattr(sys, "orig_argv", [])
    # `sys.argv` starts with the script, or with "-m" in place of the module's name.
    program = words[-len(sys.argv)] if words else ""
    if program.startswith("agents_devtools_collector"):
        return True
    return os.path.basename(program) in ("agents-devtools", "agents-devtools.exe")


def _step_aside():
    # type: () -> None
    """Run the `sitecustomize` that this one hides. If there is none, `site` expects the error."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    this = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nothing holds
    __import__(this.__name__)


if __name__ == "sitecustomize":
    try:
        if not _is_our_own_command():
            _hook()
    except Exception:
        pass
    _step_aside()
