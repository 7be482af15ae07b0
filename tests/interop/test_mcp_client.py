"""The official Python client, with and without the handshake."""

import json
import os
import unittest
from pathlib import Path

from mcp import Client, StdioServerParameters

EXAMPLES = Path(__file__).parents[2] / "examples"


class PythonClient(unittest.IsolatedAsyncioTestCase):
    async def test_every_tool_answers(self):
        server = StdioServerParameters(command=os.environ["AGENTTRACE"], args=["mcp", "--allow", str(EXAMPLES)])
        trace = json.loads((EXAMPLES / "trace.json").read_text())
        for mode, version in [("legacy", "2025-11-25"), ("auto", "2026-07-28")]:
            async with Client(server, mode=mode) as client:
                self.assertEqual(client.protocol_version, version)
                self.assertEqual(len((await client.list_tools()).tools), 8)
                inline = await client.call_tool("summarize_trace", trace)
                self.assertEqual(inline.structured_content["totals"]["wall_clock_ms"], 690)
                from_file = await client.call_tool("summarize_trace_file", {"path": "trace.json"})
                self.assertEqual(from_file.structured_content, inline.structured_content)
                report = await client.call_tool("report_trace_file", {"path": "trace.json"})
                self.assertEqual(report.structured_content["causes"][0]["cause"], "connection timed out")
                compared = await client.call_tool("compare_trace_files", {"base": "trace.json", "new": "trace.json"})
                self.assertEqual(compared.structured_content["new_causes"], [])
                listed = await client.call_tool("list_trace_calls", {"path": "trace.json"})
                self.assertEqual(len(listed.structured_content["calls"]), 3)
                runs = await client.call_tool("list_trace_runs", {"path": "trace.json"})
                self.assertEqual([run["calls"] for run in runs.structured_content["runs"]], [3])
                turns = await client.call_tool("list_trace_turns", {"path": "trace.json"})
                self.assertEqual(turns.structured_content["turns"], [])
                shown = await client.call_tool("show_trace_run", {"path": "trace.json"})
                self.assertEqual([step["kind"] for step in shown.structured_content["steps"]], ["call"] * 3)
                self.assertTrue((await client.call_tool("summarize_trace", {"events": []})).is_error)
