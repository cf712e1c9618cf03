"""Take back the variables that `run` has pointed at its tap or its proxy.

This process reports and checks its own requests, so they must not go there too. Those of its
children and its native code still do.
"""

import os
from collections.abc import Mapping
from functools import partial

from agents_devtools._patching import children
from agents_devtools_protocol import REPLACED_VARIABLE
from agents_devtools_protocol.replaced import Replaced, replaced_in, replacing


def restore() -> None:
    replaced = replaced_in(os.environ)
    os.environ.pop(REPLACED_VARIABLE, None)
    for name, (_, own) in replaced.items():
        del os.environ[name]
        os.environ.update({} if own is None else {name: own})
    if replaced:
        children.pass_on(partial(_for_child, replaced))


def _for_child(replaced: Replaced, given: Mapping[str, str]) -> dict[str, str]:
    """An address that the program has changed stays, since the tap leads to the one before."""
    if "_AGENTS_DEVTOOLS_LAUNCH" not in given:  # the child is meant to inherit nothing
        return {}
    ours = {name: value for name, (value, own) in replaced.items() if given.get(name) == own}
    return replacing(ours, given)
