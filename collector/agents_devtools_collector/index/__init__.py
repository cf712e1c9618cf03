"""The DuckDB index: it loads, materializes and runs SQL, and can be rebuilt from the log."""
