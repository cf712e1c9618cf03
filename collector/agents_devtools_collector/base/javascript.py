"""Find the JavaScript client, which ships inside this distribution."""

import os

_COLLECTOR = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def package_folder() -> str:
    in_wheel = os.path.join(_COLLECTOR, "js")
    in_checkout = os.path.join(os.path.dirname(os.path.dirname(_COLLECTOR)), "client", "js")
    return in_wheel if os.path.isdir(in_wheel) else in_checkout


def preload_option() -> str:
    """What loads Node's hook, as a part of NODE_OPTIONS."""
    path = os.path.join(package_folder(), "src", "node", "preload.cjs")
    return '--require "' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
