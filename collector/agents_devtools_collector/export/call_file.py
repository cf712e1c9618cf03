"""Write a recording's model calls as a file for a test."""

from collections.abc import Callable, Iterator

from msgspec import json

from agents_devtools_collector.redaction.frames import without_split_secrets
from agents_devtools_collector.replay.recorded import Recorded, Recording
from agents_devtools_collector.sources.call_file import Entry, written_in_parts
from agents_devtools_protocol.values import Object


def calls_of(recording: Recording, clean: Callable[[bytes], bytes] = bytes) -> str:
    """Return the text of a call file. `clean` redacts JSON text."""
    return "".join(calls_in_parts(recording, clean))


def calls_in_parts(recording: Recording, clean: Callable[[bytes], bytes] = bytes) -> Iterator[str]:
    def cleaned(value: Object) -> Object:
        return json.decode(clean(json.encode(value)), type=Object)

    def entry(call: Recorded) -> Entry:
        reply = recording.reply_of(call)
        without_split_secrets(reply, clean)  # changes `reply` in place
        return Entry(
            call.url,
            request=cleaned(recording.body_of(call)),
            reply=cleaned(reply),
            status=None if call.status == "ok" else call.status,
            error=cleaned({"": call.error})[""] or None,
            seconds=None if call.status == "ok" else round(call.seconds, 1),
        )

    return written_in_parts(map(entry, recording.calls))
