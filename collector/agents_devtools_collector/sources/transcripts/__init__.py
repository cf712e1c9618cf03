"""Files that hold what was said, and no spans: coding agents' logs, and plain conversations."""
