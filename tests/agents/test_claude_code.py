import json
from dataclasses import replace

from driver import KEY, MCP_SERVER, AgentTest
from mock_model import PROMPT, RATE_LIMIT, SUBTASK, Step


def shell(command, outcome, **options):
    return Step("Bash", {"command": command, **options}, outcome)


IN_BACKGROUND = shell("sleep 1; cat missing", "failure", run_in_background=True)
CALLS = [
    shell("ls", "ok"),
    shell("cat missing", "failure"),
    Step("Read", {"file_path": "a.txt"}, "ok"),
    Step("Read", {"file_path": "missing.txt"}, "failure"),
    shell("touch forbidden", "denial"),
    shell("sleep 1.9; ls", "ok"),
]
SCRIPT = [
    IN_BACKGROUND,
    *CALLS,
    RATE_LIMIT,
    Step("NoSuchTool", {}, "failure"),
    [Step("mcp__kit__works", {}, "ok"), Step("mcp__kit__breaks", {}, "failure")],
    Step("Agent", {"description": "small", "prompt": SUBTASK, "run_in_background": False}, "ok"),
]


class ClaudeCode(AgentTest):
    def claude(self, prompt, *flags):
        self.env.update(ANTHROPIC_BASE_URL=self.model.url, ANTHROPIC_API_KEY=KEY)
        self.env.update(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
        rules = ["--allowedTools", "Bash", "Read", "mcp__kit", "--disallowedTools", "Bash(touch:*)"]
        servers = json.dumps({"mcpServers": {"kit": MCP_SERVER}})
        stream = ["--output-format", "stream-json", "--verbose"]
        command = ["claude", "-p", prompt, "--permission-mode", "default", *rules, "--mcp-config", servers]
        return self.drive(*command, *stream, *flags)

    def test_a_session_that_is_forked_and_compacted(self):
        self.model.follow(SCRIPT, subagent=[shell("cat absent", "failure")])
        stream = self.write("stream.jsonl", self.claude(PROMPT))
        self.assert_follows()
        self.assert_follows(stream)
        self.assert_follows(stream, self.home / ".claude/projects")

        self.model.follow([shell("pwd", "ok")])
        self.claude(PROMPT, "--continue", "--fork-session")
        self.assert_follows()

        with self.compaction():
            self.claude("/compact", "--continue")
        self.model.follow([shell("pwd", "ok")])
        self.claude(PROMPT, "--continue")
        self.assert_follows()

    def test_a_refusal(self):
        self.model.follow([Step("Write", {"file_path": "b.txt", "content": "x"}, "refusal")])
        self.claude(PROMPT)
        self.assert_follows()

    def test_its_spans(self):
        self.env.update(CLAUDE_CODE_ENABLE_TELEMETRY="1", CLAUDE_CODE_ENHANCED_TELEMETRY_BETA="1")
        self.env.update(OTEL_TRACES_EXPORTER="otlp", OTEL_EXPORTER_OTLP_PROTOCOL="http/json")
        self.env.update(OTEL_EXPORTER_OTLP_ENDPOINT=self.model.url)
        self.model.follow([IN_BACKGROUND, *CALLS])
        self.claude(PROMPT)
        spans = self.write("spans.jsonl", "".join(json.dumps(export) + "\n" for export in self.model.exports))
        # The spans say nothing of how a background command ended.
        self.assert_statuses([*CALLS, replace(IN_BACKGROUND, outcome="ok")], spans)
