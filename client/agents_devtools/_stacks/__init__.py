"""Where work is in the user's code: where it began, where it failed, and where it waits."""
