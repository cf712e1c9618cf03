"""What a server says of itself when it starts."""

from typing import TYPE_CHECKING

import click

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.pipeline.keeper import Keeper
from agents_devtools_collector.web.entrance import Entrance

if TYPE_CHECKING:
    from agents_devtools_collector.pipeline.dataset import Dataset


def print_banner(entrance: Entrance, dataset: "Dataset | None", shown: str = "") -> None:
    """`dataset` may be None if nothing is recorded or shipped. `shown` names the open files."""
    settings, keeper = entrance.settings, entrance.keeper
    rows = {"Page": click.style(entrance.ui_url, bold=True)}
    if keeper is None:
        rows["Showing"] = printable(shown)
    else:
        rows["Events to"] = f"{entrance.ingest_url}/ingest"
        grpc = f" (gRPC: {entrance.grpc_url})" * bool(entrance.grpc_url)
        rows["OTLP to"] = entrance.otlp_url + grpc
        if settings.record:
            count = dataset.ring.total if dataset and not dataset.is_numbering else 0
            earlier = f" ({count:,} earlier events)" * bool(count)
            rows["Recording"] = printable(f"{settings.record}{earlier}")
        # `run` says at its end why nothing is kept, where it is not overlooked.
        if entrance.purpose != "run" or not (keeper.not_kept or settings.no_redact):
            rows["History"] = printable(_history_of(keeper))
    for kind, shipping in dataset.status().get("shipping", {}).items() if dataset else ():
        rows[kind.title()] = printable(shipping["to"])
    if entrance.token:
        # A token that the user gave is not printed, so it stays out of logs.
        rows["Token"] = "as given" if settings.token else entrance.token
        rows["Token"] += " (add ?token=… to the page's URL; agents read AGENTS_DEVTOOLS_TOKEN)"
    table = "".join(f"  {label:<10} {value}\n" for label, value in rows.items())
    click.echo(f"\n  {click.style('agents-devtools', bold=True)}\n\n{table}", err=True)


def _history_of(keeper: Keeper) -> str:
    if keeper.why_not_own:
        return f"off ({keeper.why_not_own})"
    return keeper.not_kept or f"{keeper.folder} (--no-history keeps nothing)"
