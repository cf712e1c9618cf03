"""Agent event streams over SSE: AG-UI, Agent Studio task streams and card streams."""
