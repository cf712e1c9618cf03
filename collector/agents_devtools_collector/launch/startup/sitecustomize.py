"""Turns the hook on in each Python of a command. `launch/hooking.py` is the other half.

Any Python may run this, back to 2.7, so its syntax is old and its types are in comments.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping  # noqa: F401

_HERE = os.path.dirname(os.path.abspath(__file__))
_RELAY = os.environ.get("_AGENTS_DEVTOOLS_RELAY", "")
_IS_RERUN = bool(_RELAY) and not _RELAY.endswith("?breaks=live")


def _hook():
    # type: () -> None
    if tuple(sys.version_info) < (3, 11):
        _give_up("It needs Python 3.11 or later: install one, and run the program with that.")
        return
    importer = __import__("_agents_devtools_importer").Importer()
    try:
        importer.load(_start_the_client)
    except Exception as error:
        advice = "Install this in its environment: pip install 'msgspec>=0.18.6'"
        _give_up("%s (%s)" % (advice, repr(error)[:200]))
    else:
        _note("hooked")


def _start_the_client():
    # type: () -> None
    """By name, since this runs on the agent's side and the collector never imports the client."""
    if _RELAY:  # `devtools` would hide a failure
        __import__("agents_devtools._http.relay")._http.relay.follow_the_environment()
    __import__("agents_devtools").devtools()
    if "?breaks" in _RELAY:  # last, since its patches go around the others
        __import__("agents_devtools._http.breakpoints")._http.breakpoints.install()
    __import__("agents_devtools._patching.children")._patching.children.pass_on(_hook_for_child)
    _hide_from_the_program()


def _hook_for_child(environment):
    # type: (Mapping[str, str]) -> dict[str, str]
    """We come first, also if the program sets PYTHONPATH. A wrapper such as
    `opentelemetry-instrument` has a `sitecustomize` too: ours runs theirs, but not the reverse."""
    if "_AGENTS_DEVTOOLS_LAUNCH" not in environment:  # the child is meant to inherit nothing
        return {}
    ours = {"PYTHONPATH": os.pathsep.join([_HERE] + _own_folders(environment))}
    preload = environment.get("_AGENTS_DEVTOOLS_NODE_OPTION", "")
    if preload not in environment.get("NODE_OPTIONS", ""):
        ours["NODE_OPTIONS"] = (preload + " " + environment.get("NODE_OPTIONS", "")).rstrip()
    return ours


def _hide_from_the_program():
    # type: () -> None
    """Or `os.environ.setdefault("PYTHONPATH", ...)` would do nothing."""
    folders = _own_folders(os.environ)
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    else:
        os.environ.pop("PYTHONPATH", None)


def _own_folders(environment):
    # type: (Mapping[str, str]) -> list[str]
    given = environment.get("PYTHONPATH")
    return [one for one in given.split(os.pathsep) if one != _HERE] if given else []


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
        if "_AGENTS_DEVTOOLS_LAUNCH" in os.environ and not _is_our_own_command():
            _hook()
    except Exception:
        pass
    _step_aside()
