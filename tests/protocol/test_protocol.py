import msgspec
import pytest

from agents_devtools_protocol import Envelope, Header, channel_for
from tests.support import capture


@pytest.mark.parametrize(
    ("event_type", "channel"),
    [
        ("chat:transcript:repaired", "transcript"),
        ("chat:recovery:detected", "chat"),
        ("queue:create", "schedule"),
        ("rpc", "rpc"),
        ("rpc:error", "rpc"),
        ("rpcs", "lifecycle"),
        ("task:accepted", "task"),
        ("never:heard:of", "lifecycle"),
    ],
)
def test_channel(event_type, channel):
    assert channel_for(event_type) == f"agents:{channel}"


def test_the_typescript_tools_lines_survive_a_round_trip():
    header, *lines = capture("mixed-a").read_bytes().splitlines()
    assert msgspec.json.decode(header, type=Header).kind == "session"
    for line in lines:
        envelope = msgspec.json.decode(line, type=Envelope)
        assert envelope.channel == channel_for(envelope.event.type)
        assert msgspec.json.decode(msgspec.json.encode(envelope)) == msgspec.json.decode(line)
