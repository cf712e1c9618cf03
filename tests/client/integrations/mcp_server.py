"""A weather server, for either major version of the SDK. As a program it serves on stdio."""

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("weather", log_level="CRITICAL")


@server.tool()
def get_weather(city: str) -> str:
    if city == "Pariss":
        raise ValueError("No such city")
    return "rain"


if __name__ == "__main__":
    server.run()
