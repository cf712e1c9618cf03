"""The pytest plugin. pytest loads it in every session, so this package imports nothing."""
