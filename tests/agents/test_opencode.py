from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def shell(command, outcome):
    return Step("bash", {"command": command, "description": "run it"}, outcome)


SCRIPT = [
    [shell("ls", "ok"), shell("cat missing", "failure")],
    RATE_LIMIT,
    Step("read", {"filePath": "missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    [Step("kit_works", {}, "ok"), Step("kit_breaks", {}, "failure")],
]


class Opencode(AgentTest):
    def setUp(self):
        super().setUp()
        for feature in ["MODELS_FETCH", "DEFAULT_PLUGINS", "AUTOUPDATE"]:
            self.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}
        config = {
            "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}},
            "model": "mock/scripted",
            "permission": {"bash": {"*": "allow", "touch forbidden": "deny", "touch b.txt": "ask"}},
            "mcp": {"kit": {"type": "local", "command": [MCP_SERVER["command"], *MCP_SERVER["args"]]}},
        }
        self.write("work/opencode.json", config)

    def opencode(self, *flags):
        return self.drive("opencode", "run", "--pure", "--format=json", *flags, PROMPT)

    def test_a_session_and_its_fork(self):
        self.model.follow(SCRIPT)
        stream = self.write("stream.jsonl", self.opencode())
        self.assert_follows()
        self.assert_follows(stream)

        task = Step("task", {"description": "small", "prompt": SUBTASK, "subagent_type": "general"}, "ok")
        self.model.follow([task], subagent=[shell("cat absent", "failure")])
        self.opencode("--continue", "--fork")
        self.assert_follows()

    def test_a_refusal_and_a_compaction(self):
        self.model.follow([shell("touch b.txt", "refusal")])
        self.refuse_all("opencode", "acp", "--pure", prompts=[PROMPT, "/compact"])
        self.assert_follows(logged_asides=1)
