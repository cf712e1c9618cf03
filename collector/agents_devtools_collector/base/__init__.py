"""Small helpers with no domain logic."""
