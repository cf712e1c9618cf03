"""Queue encoded events, and send them to the collector from a background thread."""
