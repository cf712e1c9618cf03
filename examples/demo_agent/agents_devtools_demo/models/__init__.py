"""The language models, and how the agent calls one."""
