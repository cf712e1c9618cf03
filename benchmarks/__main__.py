"""`python -m benchmarks [NAME...] [--beside COMMIT] [--v1 URL] [--tiny]`"""

from importlib import import_module

import click

from benchmarks.beside import compare_with
from benchmarks.harness import Setup

# Each is a module with a `run`. It is imported only to be run, since an earlier commit may lack
# what another of them imports.
_NAMES = [
    "contexts", "tokens", "replay", "conversations", "client", "integrations", "stacks", "wire",
    "tools", "ingest", "otlp", "tap", "launch", "node", "footprint", "check", "opening", "history",
    "rules", "scale", "page", "soak",
]  # fmt: skip
_ELSEWHERE = {"soak": ("page", "soak")}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option("--beside", metavar="COMMIT", help="Compare with this commit, and with no peer.")
@click.option("--v1", metavar="URL", help="Another running v1 collector to compare with.")
@click.option("--tiny", is_flag=True, help="Only check that the benchmarks work.")
def main(names: tuple[str, ...], beside: str | None, v1: str | None, tiny: bool) -> None:
    """Run these benchmarks, or all. Each figure is a median, with its range."""
    setup = Setup(tiny, v1)
    if beside:
        compare_with(beside, names or _NAMES, setup)
        return
    for name in names or _NAMES:
        module, function = _ELSEWHERE.get(name, (name, "run"))
        getattr(import_module(f"benchmarks.{module}"), function)(setup)


main()
