"""Translate each input format into envelopes. Nothing downstream knows the formats."""
