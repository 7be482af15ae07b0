from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, Step


def shell(command, outcome):
    return Step("bash", {"command": command}, outcome)


SCRIPT = [
    [shell("ls", "ok"), shell("sleep 1; cat missing", "failure")],
    RATE_LIMIT,
    Step("read", {"path": "missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    Step("no_such_tool", {}, "failure"),
    [Step("mcp__kit__works", {}, "ok"), Step("mcp__kit__breaks", {}, "failure")],
]
# pi has no rules of its own: an extension blocks a call.
GUARD = """
export default (pi) => pi.on("tool_call", ({ input }) => ({ block: input.command === "touch forbidden" }));
"""
COMMAND = ["pi", "--model", "mock/scripted"]


class Pi(AgentTest):
    def setUp(self):
        super().setUp()
        self.env["PI_OFFLINE"] = "1"
        provider = {"baseUrl": f"{self.model.url}/v1", "api": "openai-completions", "apiKey": KEY}
        self.write(".pi/agent/models.json", {"providers": {"mock": provider | {"models": [{"id": "scripted"}]}}})
        self.write(".pi/agent/mcp.json", {"mcpServers": {"kit": MCP_SERVER | {"exposure": "direct"}}})
        self.write(".pi/agent/settings.json", {"compaction": {"keepRecentTokens": 1}})
        self.write(".pi/agent/extensions/guard.js", GUARD)

    def test_a_session_that_is_forked_and_compacted(self):
        self.model.follow(SCRIPT)
        stream = self.write("stream.jsonl", self.drive(*COMMAND, "--mode", "json", PROMPT))
        self.assert_follows()
        self.assert_follows(stream)
        self.assert_follows(stream, self.home / ".pi/agent/sessions")

        [session] = (self.home / ".pi/agent/sessions").glob("*/*.jsonl")
        self.model.follow([shell("pwd", "ok")])
        self.drive(*COMMAND, "--fork", session, "-p", PROMPT)
        self.assert_follows()

        with self.compaction(), self.converse(*COMMAND, "--continue", "--mode", "rpc") as (send, received):
            send({"type": "compact"})
            self.assertTrue(next(line for line in received if line.get("command") == "compact")["success"])
        self.assert_follows(logged_asides=self.model.asides)
