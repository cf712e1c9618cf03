"""Patch libraries as the program imports them, and undo a patch that does not fit."""
