"""Helpers that know nothing of events or spans."""
