"""Recordings: the log, the ring, the blobs that events share, and the layout of archives."""
