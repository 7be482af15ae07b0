"""An MCP server on standard input and output, with one tool that works and one that fails."""

import json
import sys


def result(method, parameters):
    if method == "initialize":
        server = {"name": "kit", "version": "1"}
        return {"protocolVersion": parameters["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server}
    if method == "tools/list":
        tool = {"inputSchema": {"type": "object", "properties": {}}, "annotations": {"readOnlyHint": True}}
        return {"tools": [tool | {"name": name, "description": name} for name in ["works", "breaks"]]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": "the kit answers"}], "isError": parameters["name"] == "breaks"}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request:
        found = result(request["method"], request.get("params"))
        answer = {"result": found} if found else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
