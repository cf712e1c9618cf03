"""Watch model calls in the HTTP libraries that carry them, and reroute them in a replay."""
