"""The DuckDB index: it can be thrown away and rebuilt from the log."""
