"""Variables that we set for programs without the hook, and what they were before.

They lead to the tap of `run --tap`, or to the proxy of an offline replay. A process with the hook
needs neither, so it takes its own values back and gives ours only to its children.
"""

import json  # unlike msgspec, it keeps a value that is not UTF-8
from collections.abc import Mapping

from agents_devtools_protocol import REPLACED_VARIABLE

# For each variable: our value, and the program's own.
Replaced = dict[str, tuple[str, str | None]]


def replaced_in(environment: Mapping[str, str]) -> Replaced:
    """Those that still have our value. One that a shell has changed since is the program's own."""
    listed = json.loads(environment.get(REPLACED_VARIABLE) or "{}").items()
    return {name: (ours, own) for name, (ours, own) in listed if environment.get(name) == ours}


def own_values(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment as it was before we replaced anything."""
    before = {name: own for name, (_, own) in replaced_in(environment).items()}
    whole = {**environment, **before, REPLACED_VARIABLE: None}
    return {name: value for name, value in whole.items() if value is not None}


def replacing(ours: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """What to set in `environment`: `ours`, and the list that undoes them and any earlier ones."""
    own = own_values(environment)
    listed = replaced_in(environment) | {name: (ours[name], own.get(name)) for name in ours}
    return {**ours, REPLACED_VARIABLE: json.dumps(listed)}
