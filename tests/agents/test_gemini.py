from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def shell(command, outcome, **options):
    return Step("run_shell_command", {"command": command, **options}, outcome)


SCRIPT = [
    [shell("ls", "ok"), shell("cat missing", "failure")],
    shell("sleep 1", "ok", is_background=True),
    RATE_LIMIT,
    Step("read_file", {"file_path": "missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    Step("no_such_tool", {}, "failure"),
    [Step("mcp_kit_works", {}, "ok"), Step("mcp_kit_breaks", {}, "failure")],
]
SUBAGENT = [shell("cat absent", "failure"), Step("complete_task", {"result": {"response": "done"}}, "ok")]
POLICY = """
[[rule]]
toolName = "run_shell_command"
commandPrefix = "touch forbidden"
decision = "deny"
priority = 900
"""


class Gemini(AgentTest):
    def setUp(self):
        super().setUp()
        self.env.update(GOOGLE_GEMINI_BASE_URL=self.model.url, GEMINI_API_KEY=KEY, GEMINI_CLI_TRUST_WORKSPACE="true")
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-flash"},
            "mcpServers": {"kit": MCP_SERVER},
        }
        self.write(".gemini/settings.json", settings)
        self.write(".gemini/policies/deny.toml", POLICY)

    def gemini(self, prompt, *flags):
        return self.drive("gemini", "-p", prompt, "--yolo", "--output-format=stream-json", *flags)

    def test_a_session_that_is_forked_and_compacted(self):
        self.model.follow(SCRIPT)
        stream = self.write("stream.jsonl", self.gemini(PROMPT))
        self.assert_follows()
        self.assert_follows(stream, self.home / ".gemini/tmp")

        [chat] = (self.home / ".gemini/tmp").glob("*/chats/*.jsonl")
        self.model.follow([shell("pwd", "ok")])
        self.gemini(PROMPT, "--session-file", chat)
        self.assert_follows()

        self.write("work/.gemini/settings.json", {"model": {"compressionThreshold": 0.001}})
        self.model.follow([shell("pwd", "ok"), shell("ls", "ok")])
        asides = self.model.asides
        self.gemini(PROMPT, "--resume=latest")
        self.assertGreater(self.model.asides, asides, "the agent asked for no summary")
        self.assert_follows()

    def test_a_subagent(self):
        self.model.follow([Step("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK}, "ok")], SUBAGENT)
        self.gemini(PROMPT)
        self.assert_follows()

    def test_a_refusal(self):
        self.model.follow([shell("touch b.txt", "refusal")])
        self.refuse_all("gemini", "--acp")
        self.assert_follows()
