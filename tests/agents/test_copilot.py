from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def shell(command, outcome, **options):
    return Step("bash", {"command": command, "description": "run it", **options}, outcome)


def mcp(name, outcome):
    return Step(f"kit-{name}", {}, outcome, shown_as=f"mcp__kit__{name}")


SCRIPT = [
    [shell("ls", "ok"), shell("cat missing", "failure")],
    shell("sleep 1; exit 3", "failure", mode="async", shellId="slow"),
    RATE_LIMIT,
    Step("read_bash", {"shellId": "slow", "delay": 3}, "ok"),
    Step("view", {"path": "/missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    Step("no_such_tool", {}, "failure"),
    [mcp("works", "ok"), mcp("breaks", "failure")],
    Step("task", {"name": "small", "description": "small", "prompt": SUBTASK, "agent_type": "general-purpose"}, "ok"),
]


class Copilot(AgentTest):
    def setUp(self):
        super().setUp()
        self.env.update(COPILOT_OFFLINE="true", COPILOT_PROVIDER_BASE_URL=f"{self.model.url}/v1")
        self.env.update(COPILOT_PROVIDER_API_KEY=KEY, COPILOT_MODEL="scripted")
        self.write(".copilot/mcp-config.json", {"mcpServers": {"kit": MCP_SERVER | {"tools": ["*"]}}})

    def copilot(self, prompt, *flags):
        rules = ["--allow-all", "--deny-tool=shell(touch)"]
        return self.drive("copilot", "-p", prompt, *rules, "--output-format=json", *flags)

    def test_a_session_that_is_compacted_and_resumed(self):
        self.model.follow(SCRIPT, subagent=[shell("cat absent", "failure")])
        stream = self.write("stream.jsonl", self.copilot(PROMPT))
        self.assert_follows()
        self.assert_statuses(self.model.steps, stream)
        self.assert_follows(stream, self.home / ".copilot/session-state")

        with self.compaction():
            self.copilot("/compact", "--continue")
        self.model.follow([shell("pwd", "ok")])
        self.copilot(PROMPT, "--continue")
        self.assert_follows(logged_asides=1)

    def test_a_refusal(self):
        self.model.follow([shell("touch b.txt", "refusal")])
        self.refuse_all("copilot", "--acp")
        self.assert_follows()
