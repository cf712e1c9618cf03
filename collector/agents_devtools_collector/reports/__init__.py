"""Answers in words, from the views: shared by `check`, `diff`, `mcp`, pytest and the report."""
