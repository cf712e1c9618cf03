"""Quote the parts of a request that a provider's refusal points at."""

from functools import reduce
from operator import getitem
from typing import Any

import msgspec

from agents_devtools_collector.base.text import printable
from agents_devtools_collector.reports.data import Data
from agents_devtools_collector.reports.figures import Row, shortened
from agents_devtools_protocol.values import as_object, as_text
from agents_devtools_protocol.wire.pointers import path_text, pointed_at

_MOST_CALLS = 10  # each is read whole
_MOST_PARTS = 5


def refusal_lines(data: Data, steps: list[Row], longest: int) -> dict[int, list[str]]:
    """For the first model calls that failed without a reply, by their `first_seq`."""
    calls = [one for one in steps if one["kind"] in ("llm", "try") and one["error"]]
    refused = [one["first_seq"] for one in calls if one["output"] is None][:_MOST_CALLS]
    return {
        seq: _lines(span, longest) for seq in refused for span in data.read("span", {"seq": seq})
    }


def _lines(span: Row, longest: int) -> list[str]:
    request, attributes = as_object(span["request"]), as_object(span["attributes"])
    api, param = (as_text(attributes.get(name)) for name in ("api", "error_param"))
    paths = pointed_at(api, request, span["error"] or "", param)
    lines = []
    for path in paths[:_MOST_PARTS]:
        steps: Any = path
        sent = shortened(msgspec.json.encode(reduce(getitem, steps, request)).decode(), longest)
        lines.append(printable(f"the error points at {path_text(request, path)}: {sent}"))
    more = len(paths) - _MOST_PARTS
    return lines + [f"the error points at {more} more"] * (more > 0)
