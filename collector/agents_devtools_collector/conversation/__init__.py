"""One model of a conversation: its messages and calls, how they link and differ, and its runs."""
