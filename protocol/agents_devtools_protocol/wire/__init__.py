"""A model call as it crosses HTTP, for the client and the tap alike."""
