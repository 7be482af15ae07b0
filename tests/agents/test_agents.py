"""What the real agents log must give the counts of the script. Start this through `run`."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from collections import Counter
from dataclasses import replace
from pathlib import Path

from mock_model import INPUT_TOKENS, OUTPUT_TOKENS, MockModel, Step

KEY = "made-up-key"


def patch(old):
    return f"*** Begin Patch\n*** Update File: a.txt\n@@\n-{old}\n+new\n*** End Patch"


CODEX_SCRIPT = [
    Step("exec_command", {"cmd": "ls"}, "ok"),
    Step("exec_command", {"cmd": "cat missing"}, "failure"),
    Step("exec_command", {"cmd": "ls", "workdir": "nowhere"}, "failure"),
    Step("exec_command", {}, "failure"),
    Step("exec_command", {"cmd": "sleep 1; exit 3", "yield_time_ms": 250}, "failure"),
    Step("exec_command", {"cmd": "sleep 2"}, "ok"),
    Step("exec_command", {"cmd": "touch forbidden"}, "denial"),
    Step("write_stdin", {"session_id": 4242, "chars": ""}, "failure"),
    Step("apply_patch", patch("old"), "ok"),
    Step("apply_patch", patch("absent"), "failure"),
    Step("view_image", {"path": "missing.png"}, "failure"),
    Step("no_such_tool", {}, "failure"),
]

CLAUDE_CALLS = [
    Step("Bash", {"command": "ls"}, "ok"),
    Step("Bash", {"command": "cat missing"}, "failure"),
    Step("Read", {"file_path": "a.txt"}, "ok"),
    Step("Read", {"file_path": "missing.txt"}, "failure"),
    Step("Write", {"file_path": "b.txt", "content": "x"}, "refusal"),
    Step("Bash", {"command": "touch forbidden"}, "denial"),
    Step("Bash", {"command": "sleep 1.9; ls"}, "ok"),
]
# Its spans say nothing of how a background command ended, or of a tool that does not exist.
IN_BACKGROUND = Step("Bash", {"command": "sleep 1; cat missing", "run_in_background": True}, "failure")
CLAUDE_SCRIPT = [IN_BACKGROUND, *CLAUDE_CALLS, Step("NoSuchTool", {}, "failure")]


class Agents(unittest.TestCase):
    def setUp(self):
        self.assertEqual([name for _, name in socket.if_nameindex()], ["lo"], "start this through tests/agents/run")
        self.home = Path(tempfile.mkdtemp(dir=os.environ["HOME"]))
        self.work = self.home / "work"
        self.work.mkdir()
        (self.work / "a.txt").write_text("old\n")

    def drive(self, command, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)} | variables
        ran = subprocess.run(command, cwd=self.work, env=env, input="", capture_output=True, text=True, timeout=180)
        self.assertEqual(ran.returncode, 0, ran.stdout + ran.stderr)

    def agenttrace(self, *arguments):
        return subprocess.check_output([os.environ["AGENTTRACE"], *arguments], text=True)

    def assert_statuses(self, script, log):
        events = [json.loads(line) for line in self.agenttrace("events", "-q", log).splitlines()]
        self.assertEqual(
            Counter((event["tool"], event["status"] == "ok") for event in events),
            Counter((step.tool, step.outcome == "ok") for step in script),
            events,
        )

    def assert_follows(self, script, log):
        self.assert_statuses(script, log)
        report = json.loads(self.agenttrace("report", "-q", "--format", "json", log))
        kinds = Counter(cause["kind"] for cause in report["causes"] for _ in range(cause["count"]))
        examples = "\n".join(f"{cause['kind']}: {cause['example']}" for cause in report["causes"])
        self.assertEqual(kinds, Counter(step.outcome for step in script if step.outcome != "ok"), examples)
        self.assertEqual((report["coverage"]["skipped_records"], report["coverage"]["unanswered_calls"]), (0, 0))
        return report

    def assert_turns(self, report, turns):
        totals = [sum(row[key] for row in report["models"]) for key in ("turns", "input_tokens", "output_tokens")]
        self.assertEqual(totals, [turns, turns * INPUT_TOKENS, turns * OUTPUT_TOKENS])

    def test_codex(self):
        rules = self.home / ".codex/rules"
        rules.mkdir(parents=True)
        (rules / "default.rules").write_text('prefix_rule(pattern=["touch"], decision="forbidden")\n')
        with MockModel(CODEX_SCRIPT) as model:
            provider = f'{{name="mock", base_url="{model.url}/v1", env_key="MOCK_KEY", wire_api="responses"}}'
            options = ["-c", f"model_providers.mock={provider}", "-c", 'model_provider="mock"', "-m", "gpt-5.5"]
            options += ["--skip-git-repo-check", "--sandbox", "danger-full-access"]
            self.drive(["codex", "exec", *options, "go"], MOCK_KEY=KEY)
        self.assert_turns(self.assert_follows(CODEX_SCRIPT, self.home / ".codex/sessions"), model.turns)

    def test_claude_code(self):
        with MockModel(CLAUDE_SCRIPT) as model:
            rules = ["--allowedTools", "Bash", "Read", "--disallowedTools", "Bash(touch:*)"]
            self.drive(
                ["claude", "-p", "go", "--permission-mode", "default", *rules],
                ANTHROPIC_BASE_URL=model.url,
                ANTHROPIC_API_KEY=KEY,
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
                CLAUDE_CODE_ENABLE_TELEMETRY="1",
                CLAUDE_CODE_ENHANCED_TELEMETRY_BETA="1",
                OTEL_TRACES_EXPORTER="otlp",
                OTEL_EXPORTER_OTLP_PROTOCOL="http/json",
                OTEL_EXPORTER_OTLP_ENDPOINT=model.url,
            )
        self.assert_turns(self.assert_follows(CLAUDE_SCRIPT, self.home / ".claude/projects"), model.turns)

        spans = self.home / "spans.jsonl"
        spans.write_text("".join(json.dumps(export) + "\n" for export in model.exports))
        self.assert_statuses(CLAUDE_CALLS + [replace(IN_BACKGROUND, outcome="ok")], spans)
