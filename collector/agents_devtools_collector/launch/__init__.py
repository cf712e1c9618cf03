"""`run`: start a command with the hook on. The command waits for whatever is imported here, so
these modules import little until it has started."""
