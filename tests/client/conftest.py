import uuid

import pytest

from agents_devtools import devtools


class Watched:
    """A hook with an instance name of its own, and the rows that it has caused."""

    def __init__(self, collector):
        self.collector = collector
        self.name = uuid.uuid4().hex
        self.hook = self.new_hook()

    def new_hook(self, **options):
        # Hooks on frameworks would outlast the test, in a process that other tests share.
        defaults = {"agent": "Test", "name": self.name, "integrations": False}
        return devtools(self.collector.url, **defaults | options)

    def rows(self, columns, view="spans"):
        assert self.hook.flush(30)
        order = "seq" if view == "events" else "first_seq"
        return self.collector.rows(
            f"select {columns} from {view} where instance like '%{self.name}' order by {order}"
        )

    def payloads(self):
        return [payload for (payload,) in self.rows("payload", "events")]

    def parents(self):
        """Each span's name, with its parent's."""
        spans = self.rows("span_id, name, parent_id")
        names = {span_id: name for span_id, name, _ in spans}
        return {name: names.get(parent) for _, name, parent in spans}


@pytest.fixture
def watched(shared_collector):
    return Watched(shared_collector)
