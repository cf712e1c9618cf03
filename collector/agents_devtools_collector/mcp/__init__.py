"""The MCP server, through which a coding agent reads the data."""
