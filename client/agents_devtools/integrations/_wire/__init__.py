"""Model calls, seen in the HTTP libraries that carry them."""
