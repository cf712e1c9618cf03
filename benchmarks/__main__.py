"""`python -m benchmarks [NAME...] [--tiny]`"""

import click

from benchmarks import client, ingest, page

_BENCHMARKS = {"client": client.run, "ingest": ingest.run, "page": page.run, "soak": page.soak}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_BENCHMARKS)))
@click.option("--tiny", is_flag=True, help="Only check that the benchmarks work.")
def main(names: tuple[str, ...], tiny: bool) -> None:
    """Run these benchmarks, or all. Each figure is a median, with its range."""
    for name in names or _BENCHMARKS:
        _BENCHMARKS[name](tiny)


main()
