"""Rebuild conversations, runs and tool calls from the messages of model calls."""
