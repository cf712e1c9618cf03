"""The stored truth: events as redacted, numbered lines, in the log and in the ring."""
