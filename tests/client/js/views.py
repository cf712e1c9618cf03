"""What the views say, less what tells only the order of arrival."""

import json

_OF_ARRIVAL = {"seq", "first_seq", "last_seq", "sender"}


def story(rows):
    """`rows` runs SQL."""
    told = {}
    for view in ("spans", "incidents", "schedules", "connections", "instances"):
        found = rows(f"select to_json(v) from {view} as v")
        told[view] = sorted((_without_arrival(row[0]) for row in found), key=json.dumps)
    return told


def _without_arrival(value):
    if isinstance(value, list):
        return list(map(_without_arrival, value))
    if isinstance(value, dict):
        return {key: _without_arrival(one) for key, one in value.items() if key not in _OF_ARRIVAL}
    return value
