"""Which channel an event type belongs to."""

from functools import lru_cache

# The first match wins, so "chat:transcript:" stands before "chat:".
_PREFIXES = {
    "mcp": ("mcp:",),
    "workflow": ("workflow:",),
    "fiber": ("fiber:",),
    "transcript": ("transcript:", "chat:transcript:"),
    "chat": ("chat:",),
    "agent_tool": ("agent_tool:",),
    "schedule": ("schedule:", "queue:"),
    "message": ("message:", "tool:", "submission:", "action:"),
    "rpc": ("rpc:",),
    "state": ("state:",),
    "email": ("email:",),
    "channel": ("channel:", "notice:"),
    "task": ("task:",),
    "stream": ("stream:",),
    "span": ("span:",),
    "recovery": ("recovery:",),
    "agui": ("agui:",),
    "devtools": ("devtools:",),
}


@lru_cache(maxsize=1024)
def channel_for(event_type: str) -> str:
    """Return the channel of an event type, such as `agents:schedule` for `queue:create`."""
    if event_type == "rpc":
        return "agents:rpc"
    for channel, prefixes in _PREFIXES.items():
        if event_type.startswith(prefixes):
            return f"agents:{channel}"
    return "agents:lifecycle"
