"""The public hook, and the spans and other work that it reports."""
