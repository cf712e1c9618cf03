"""Carry events from a sender or a file to the log, the ring and the index."""
