"""An MCP server, over stdio, whose tools would fill a prompt."""

import json
import sys

ABOUT = "Counts the crates on one shelf of the warehouse. " * 20
TOOLS = [
    {"name": f"shelf_{i}", "description": ABOUT, "inputSchema": {"type": "object"}}
    for i in range(100)
]
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "warehouse", "version": "1"},
    },
    "tools/list": {"tools": TOOLS},
    "tools/call": {"content": [{"type": "text", "text": "41 crates"}]},
}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = RESULTS.get(request["method"], {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
