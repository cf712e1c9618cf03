"""What the agent can do, and how a call is checked and run."""
