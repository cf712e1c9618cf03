"""Answers in words, from the views, for `check`, `diff`, `mcp`, pytest and the report."""
