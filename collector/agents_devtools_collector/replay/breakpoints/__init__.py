"""`--break`: hold a model call or a tool, and let the page decide what it gets."""
