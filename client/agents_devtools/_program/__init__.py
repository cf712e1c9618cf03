"""Observe the program between its model calls: its tools, what they do, and how its work ends."""
