"""Run the collector together with the tap, a proxy that records what passes through it."""

from contextlib import suppress
from functools import partial

import click

from agents_devtools_collector.base import ports
from agents_devtools_collector.base.forwarding import serving_on
from agents_devtools_collector.base.text import printable
from agents_devtools_collector.cli.outputs import check_rerun
from agents_devtools_collector.cli.rerun import prepared
from agents_devtools_collector.cli.serve import forever, run_server
from agents_devtools_collector.pipeline.live import LiveDataset
from agents_devtools_collector.server import Server
from agents_devtools_collector.settings import RerunPlan, Settings
from agents_devtools_collector.sources.ingest import ParsedBatch
from agents_devtools_collector.web.tap import make_tap, parse_target


def run_tap(target: str | None, tap_port: int, settings: Settings, plan: RerunPlan | None) -> int:
    """Serve until stopped, and return the exit status."""
    if plan and plan.replay:
        check_rerun(plan.replay, settings)
    rerun = plan and prepared(plan, settings, is_hooked=False)
    if target is not None:
        url = parse_target(target)
    elif rerun and rerun.recording:
        url = parse_target((rerun.recording.calls or rerun.recording.embeddings)[0].url).origin()
    else:
        raise click.UsageError("Missing argument 'URL'.")

    async def pass_through(server: Server) -> None:
        assert isinstance(server.dataset, LiveDataset)
        async with serving_on(listener, make_tap(url, partial(_store, server.dataset), rerun)):
            if rerun:
                click.echo(rerun.account.opening(), err=True)
            shown = printable(str(url.with_user(None).with_query(None)))
            address = click.style(ports.url_of(listener), bold=True)
            click.echo(f"  Point your front end at {address} in place of {shown}\n", err=True)
            await forever()

    with ports.bind_tap(tap_port) as listener:
        run_server(settings, None, pass_through, purpose="tap")
    if rerun:
        click.echo(rerun.account.closing(), err=True)
    return int(bool(rerun and rerun.account.misses))


def _store(live: LiveDataset, batch: ParsedBatch) -> None:
    for envelope in batch.envelopes:  # with a sender, open spans end when this process does
        envelope.sender = f"tap-{live.id}"
    with suppress(OSError):  # the page says that the log cannot be written
        live.accept(batch)
