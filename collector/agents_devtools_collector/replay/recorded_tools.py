"""The tools of a recording, and what each returned or raised."""

from agents_devtools_collector.conversation.payloads import Payload
from agents_devtools_collector.store.expanding import Expander


class RecordedTools:
    def __init__(self, expander: Expander) -> None:
        self._expander = expander

    def take(self, event_type: str, span: Payload) -> None:
        """Called with each event of a span, in order."""
