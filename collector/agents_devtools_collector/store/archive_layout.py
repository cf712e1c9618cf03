"""Name an archive's files so that a reader can skip one without fetching it."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime

from agents_devtools_collector.base.selection import Selection

_DAY = re.compile(r"day=(\d{4}-\d\d-\d\d)")
_NAME = re.compile(r"\d+-\d+_(\d+)-(\d+)_([0-9a-f]{64})\.parquet")
_DAY_MILLISECONDS = 86_400_000


def key_for(
    day: date,
    collector: str,
    seqs: tuple[int, int],
    milliseconds: tuple[int, int],
    agents: Iterable[str | None],
) -> str:
    """The same events get the same key, so writing them again replaces their file."""
    bits = 0
    for agent in agents:
        bits |= _bits(agent)
    name = "{:016d}-{:016d}_{:d}-{:d}_{:064x}".format(*seqs, *milliseconds, bits)
    return f"day={day.isoformat()}/collector={collector}/{name}.parquet"


def is_day(folder: str) -> bool:
    return bool(_DAY.fullmatch(folder))


def day_may_hold(folder: str, selection: Selection) -> bool:
    try:
        midnight = datetime.fromisoformat(folder.removeprefix("day=")).replace(tzinfo=UTC)
    except ValueError:
        return False
    first = midnight.timestamp() * 1000
    return selection.overlaps(first, first + _DAY_MILLISECONDS - 0.001)


def file_may_hold(key: str, selection: Selection) -> bool:
    if not (named := _NAME.fullmatch(key.rpartition("/")[2])):
        return key.endswith(".parquet")  # another program wrote it, perhaps by merging ours
    if not selection.overlaps(int(named[1]), int(named[2]) + 0.999):
        return False
    bits = int(named[3], 16)
    # An agent's name may contain a slash, so the text before any slash could be the agent.
    wanted = [one[: cut.start()] for one in selection.agents for cut in re.finditer("/|$", one)]
    return not wanted or any(bits & _bits(agent) == _bits(agent) for agent in (None, *wanted))


def _bits(agent: str | None) -> int:
    """Return an agent's three bits in a Bloom filter of 256 bits."""
    digest = hashlib.sha256((agent or "").encode(errors="replace")).digest()
    return 1 << digest[0] | 1 << digest[1] | 1 << digest[2]
