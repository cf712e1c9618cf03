"""The user's data folder: the sessions that are kept there, and how long they stay."""
