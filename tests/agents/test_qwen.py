from driver import KEY, MCP_SERVER, AgentTest, records
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def shell(command, outcome, is_background=False):
    return Step("run_shell_command", {"command": command, "is_background": is_background}, outcome)


def mcp(name, outcome):
    return Step("tool_call", {"name": name, "arguments": {}}, outcome, shown_as=name)


SCRIPT = [
    [shell("ls", "ok"), shell("cat missing", "failure")],
    shell("true", "ok", is_background=True),
    RATE_LIMIT,
    Step("read_file", {"file_path": "missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    Step("no_such_tool", {}, "failure"),
    Step("tool_search", {"query": "select:mcp__kit__works,mcp__kit__breaks"}, "ok"),
    [mcp("mcp__kit__works", "ok"), mcp("mcp__kit__breaks", "failure")],
]


class Qwen(AgentTest):
    def setUp(self):
        super().setUp()
        self.env.update(OPENAI_BASE_URL=f"{self.model.url}/v1", OPENAI_API_KEY=KEY, OPENAI_MODEL="gpt-5.5")
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
            "tools": {"approvalMode": "default"},
            "permissions": {"deny": ["Bash(touch forbidden)"]},
            "mcpServers": {"kit": MCP_SERVER},
        }
        self.write(".qwen/settings.json", settings)

    def qwen(self, prompt, *flags):
        return self.drive("qwen", "-p", prompt, "--yolo", "--output-format=stream-json", *flags)

    def test_a_session_that_is_forked_and_compacted(self):
        self.model.follow(SCRIPT)
        stream = self.write("stream.jsonl", self.qwen(PROMPT))
        self.assert_follows()
        self.assert_follows(stream)
        self.assert_follows(stream, self.home / ".qwen/projects")
        # Qwen Code prints no dollars, and no writes to the cache.
        usage = records(stream.read_text())[-1]["usage"]
        stated = {
            "input_tokens": usage["input_tokens"],
            "cache_read_tokens": usage["cache_read_input_tokens"],
            "output_tokens": usage["output_tokens"],
        }
        for logs in [[], [stream]]:
            self.assert_tokens(stated, *logs)

        self.model.follow([shell("pwd", "ok")])
        resumed = self.write("resumed.jsonl", self.qwen(PROMPT, "--continue"))
        self.assert_follows(stream, resumed)

        self.model.follow([shell("pwd", "ok")])
        self.qwen(PROMPT, "--continue", "--fork-session")
        self.assert_follows()

        with self.compaction():
            self.qwen("/compress", "--continue")
        self.assert_follows(logged_asides=self.model.asides)

    def test_a_subagent(self):
        task = {"description": "small", "prompt": SUBTASK, "subagent_type": "general-purpose"}
        self.model.follow([Step("agent", task | {"run_in_background": False}, "ok")], [shell("cat absent", "failure")])
        stream = self.write("stream.jsonl", self.qwen(PROMPT))
        self.assert_follows()
        self.assert_follows(stream)

    def test_a_refusal(self):
        self.model.follow([shell("touch b.txt", "refusal")])
        self.refuse_all("qwen", "--acp")
        self.assert_follows()
