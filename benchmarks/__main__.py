"""`python -m benchmarks [NAME...] [--v1 URL] [--tiny]`"""

import click

from benchmarks import (
    client,
    contexts,
    conversations,
    footprint,
    history,
    ingest,
    launch,
    node,
    opening,
    otlp,
    page,
    replay,
    rules,
    scale,
    stacks,
    tap,
    tokens,
    tools,
    wire,
)
from benchmarks.harness import Setup

_BENCHMARKS = {
    "contexts": contexts.run,
    "tokens": tokens.run,
    "replay": replay.run,
    "conversations": conversations.run,
    "client": client.run,
    "stacks": stacks.run,
    "wire": wire.run,
    "tools": tools.run,
    "ingest": ingest.run,
    "otlp": otlp.run,
    "tap": tap.run,
    "launch": launch.run,
    "node": node.run,
    "footprint": footprint.run,
    "opening": opening.run,
    "history": history.run,
    "rules": rules.run,
    "scale": scale.run,
    "page": page.run,
    "soak": page.soak,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
@click.option("--v1", metavar="URL", help="Another running v1 collector to compare with.")
@click.option("--tiny", is_flag=True, help="Only check that the benchmarks work.")
def main(names: tuple[str, ...], v1: str | None, tiny: bool) -> None:
    """Run these benchmarks, or all. Each figure is a median, with its range."""
    for name in names or _BENCHMARKS:
        _BENCHMARKS[name](Setup(tiny, v1))


main()
