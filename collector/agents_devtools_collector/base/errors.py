"""Failures whose message is written for the user."""


class InputError(Exception):
    """An input, path or port cannot be used. The message says why, and what to do."""


class QueryError(Exception):
    """SQL was wrong, refused or stopped."""
