import json

from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def patch(old):
    return f"*** Begin Patch\n*** Update File: a.txt\n@@\n-{old}\n+new\n*** End Patch"


def shell(command, outcome, **options):
    return Step("exec_command", {"cmd": command, **options}, outcome)


SCRIPT = [
    [shell("ls", "ok"), shell("cat missing", "failure")],
    shell("ls", "failure", workdir="nowhere"),
    Step("exec_command", {}, "failure"),
    shell("sleep 1; exit 3", "failure", yield_time_ms=250),
    RATE_LIMIT,
    shell("sleep 2", "ok"),
    shell("touch forbidden", "denial"),
    Step("write_stdin", {"session_id": 4242, "chars": ""}, "failure"),
    Step("apply_patch", patch("old"), "ok"),
    Step("apply_patch", patch("absent"), "failure"),
    Step("view_image", {"path": "missing.png"}, "failure"),
    Step("no_such_tool", {}, "failure"),
    Step("works", {}, "ok", namespace="mcp__kit", shown_as="mcp__kit__works"),
    Step("breaks", {}, "failure", namespace="mcp__kit", shown_as="mcp__kit__breaks"),
    Step("spawn_agent", {"message": SUBTASK}, "ok", namespace="multi_agent_v1"),
    shell("sleep 3", "ok"),
]


class Codex(AgentTest):
    def setUp(self):
        super().setUp()
        self.env["MOCK_KEY"] = KEY
        self.write(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
        config = f"""
            model = "gpt-5.5"
            model_provider = "mock"
            sandbox_mode = "danger-full-access"
            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
            env_key = "MOCK_KEY"
            [mcp_servers.kit]
            command = "{MCP_SERVER["command"]}"
            args = {json.dumps(MCP_SERVER["args"])}
        """
        self.write(".codex/config.toml", config)

    def codex(self, *arguments):
        return self.drive("codex", "exec", "--skip-git-repo-check", "--json", *arguments, PROMPT)

    def test_a_session_and_its_fork(self):
        self.model.follow(SCRIPT, subagent=[shell("cat absent", "failure")])
        session = json.loads(self.codex().splitlines()[0])["thread_id"]
        self.assert_follows()

        self.model.follow([shell("pwd", "ok")])
        self.codex("fork", session)
        self.assert_follows()

    def test_a_compaction(self):
        self.model.follow([shell("ls", "ok"), shell("cat missing", "failure")])
        self.codex("-c", "model_auto_compact_token_limit=9000")
        self.assertGreater(self.model.asides, 0)
        self.assert_follows(logged_asides=self.model.asides)
