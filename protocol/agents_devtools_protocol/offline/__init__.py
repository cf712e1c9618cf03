"""What a replay with nothing live refuses. The client and the collector share these rules."""
