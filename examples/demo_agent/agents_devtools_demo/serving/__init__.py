"""Ways to talk to the agent: AG-UI, a WebSocket and the terminal."""
