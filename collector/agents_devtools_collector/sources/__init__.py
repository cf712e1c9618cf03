"""Translate each input format into envelopes."""
