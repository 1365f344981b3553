"""A real MCP server, over stdio, for the verifier to call."""

from mcp.server import MCPServer

server = MCPServer("docs")


@server.tool()
def find_table(topic: str) -> str:
    """Name the table that holds a topic."""
    return f"Use the table {topic}_2024."


if __name__ == "__main__":
    server.run()
