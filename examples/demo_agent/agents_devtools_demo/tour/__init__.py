"""The scenarios. Nothing here is part of the agent."""
