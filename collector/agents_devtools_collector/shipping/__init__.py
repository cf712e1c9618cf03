"""Pass on what a collector has stored: to an archive, or to a tracing back end."""
