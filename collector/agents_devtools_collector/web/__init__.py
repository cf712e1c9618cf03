"""The HTTP side of the collector."""
