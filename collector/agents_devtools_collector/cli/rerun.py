"""Set up a re-run, for `run` and `tap`."""

from agents_devtools_collector.cli.data import warn_of_skipped
from agents_devtools_collector.launch.watching import say
from agents_devtools_collector.pipeline.inputs import Inputs
from agents_devtools_collector.replay.rerun import Rerun, read_recording
from agents_devtools_collector.settings import RerunPlan, Settings


def prepared(plan: RerunPlan, settings: Settings, is_hooked: bool = True) -> Rerun:
    """Load the recording, if there is one, and make the re-run. Raises InputError."""
    recording = None
    if plan.replay:
        recording = read_recording(inputs := Inputs.from_paths((plan.replay,)), run=plan.run)
        warn_of_skipped(inputs.skipped)
    return Rerun(plan, recording, settings, say, is_hooked)
