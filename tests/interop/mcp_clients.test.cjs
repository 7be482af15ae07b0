// The official TypeScript clients, which check a summary against our output schema.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const path = require("node:path");
const { test } = require("node:test");

const command = process.env.AGENTTRACE;
const examples = path.join(__dirname, "../../examples");
const clients = {
  "sdk 1": ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"],
  "client 2": ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
};

for (const [name, [clientModule, stdioModule]] of Object.entries(clients)) {
  test(name, async (t) => {
    const { Client } = require(clientModule);
    const { StdioClientTransport } = require(stdioModule);
    const client = new Client({ name: "interop", version: "0" });
    await client.connect(new StdioClientTransport({ command, args: ["mcp", "--allow", examples] }));
    t.after(() => client.close());
    assert.equal((await client.listTools()).tools.length, 8);
    const call = (name, args) => client.callTool({ name, arguments: args });

    // Past the 16 MiB at which rmcp's own transport gives up, and with a string cut inside an emoji.
    const events = Array.from({ length: 250_000 }, (_, index) => ({
      tool: "😀😀".slice(0, 1 + (index % 3)),
      started_at_ms: index,
      duration_ms: index % 100,
      status: index % 1000 ? "ok" : "error",
      ...(index % 2000 ? {} : { error: "timed out" }),
    }));
    const printed = JSON.parse(execFileSync(command, ["summarize"], { input: JSON.stringify({ events }) }));
    assert.deepEqual((await call("summarize_trace", { events })).structuredContent, printed);

    const refused = await call("summarize_trace", { events: [events[0], events[1], { ...events[2], status: "fine" }] });
    assert.deepEqual([refused.isError, refused.content[0].text], [true, 'events[2].status must be "ok" or "error"']);

    const file = async (name, args) => (await call(name, args)).structuredContent;
    assert.equal((await file("summarize_trace_file", { path: "trace.json" })).totals.total_events, 3);
    assert.equal((await file("report_trace_file", { path: "session.jsonl" })).tools[0].tool, "Bash");
    assert.equal((await file("compare_trace_files", { base: "trace.json", new: "session.jsonl" })).gone_tools.length, 2);
    assert.equal((await file("list_trace_calls", { path: "session.jsonl", top: 3 })).calls.length, 3);
    assert.equal((await file("report_trace_file", { path: "runs.jsonl", by: "outcome" })).groups.length, 2);
    assert.equal((await file("show_trace_run", { path: "trace.json" })).steps.length, 3);
  });
}
