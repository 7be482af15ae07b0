"""Drives a real agent, and holds what it logged against what the model was scripted to do."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from collections import Counter
from pathlib import Path

from mock_model import ASIDE_USAGE, PROMPT, TURN_USAGE, MockModel

KEY = "made-up-key"
MCP_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py").resolve())]}
TIMEOUT_S = 180
TOKENS = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def totals(report, *keys):
    return {key: sum(row[key] for row in report["models"]) for key in keys}


class AgentTest(unittest.TestCase):
    def setUp(self):
        self.assertEqual([name for _, name in socket.if_nameindex()], ["lo"], "start this through tests/agents/run")
        self.home = Path(tempfile.mkdtemp(prefix=type(self).__name__, dir=os.environ["HOME"]))
        self.work = self.write("work/a.txt", "old\n").parent
        self.telemetry = self.home / "telemetry"
        self.model = self.enterContext(MockModel())
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.home)}

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def drive(self, *command):
        """Returns what the agent printed."""
        ran = subprocess.run(
            command, cwd=self.work, env=self.env, input="", capture_output=True, text=True, timeout=TIMEOUT_S
        )
        self.assertEqual(ran.returncode, 0, ran.stdout[-2000:] + ran.stderr[-2000:])
        return ran.stdout

    @contextlib.contextmanager
    def converse(self, *command):
        """Yields a function that sends the agent a line of JSON, and the lines that it sends back."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self.work, env=self.env, text=True, **pipes) as agent:
            watchdog = threading.Timer(TIMEOUT_S, agent.kill)
            watchdog.start()
            try:
                yield lambda line: print(json.dumps(line), file=agent.stdin, flush=True), map(json.loads, agent.stdout)
            finally:
                # An agent writes the last of its log as it ends.
                agent.stdin.close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    agent.wait(10)
                watchdog.cancel()
                agent.terminate()

    def refuse_all(self, *command, prompts=(PROMPT,)):
        """Plays an editor that speaks the Agent Client Protocol, whose user approves nothing."""
        with self.converse(*command) as (send, received):

            def ask(method, **parameters):
                send({"jsonrpc": "2.0", "id": method, "method": method, "params": parameters})
                for message in received:
                    if message.get("method") == "session/request_permission":
                        [no] = [it for it in message["params"]["options"] if it["kind"] == "reject_once"]
                        outcome = {"outcome": "selected", "optionId": no["optionId"]}
                        send({"jsonrpc": "2.0", "id": message["id"], "result": {"outcome": outcome}})
                    elif message.get("id") == method:
                        self.assertIn("result", message)
                        return message["result"]
                self.fail(f"{method} was not answered")

            ask("initialize", protocolVersion=1, clientCapabilities={})
            session = ask("session/new", cwd=str(self.work), mcpServers=[])["sessionId"]
            for prompt in prompts:
                ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": prompt}])

    @contextlib.contextmanager
    def compaction(self):
        """The model takes each request in this block for one that asks for a summary."""
        before, self.model.takes_all_for_asides = self.model.asides, True
        yield
        self.model.takes_all_for_asides = False
        self.assertGreater(self.model.asides, before, "the agent asked for no summary")

    @contextlib.contextmanager
    def collector(self, protocol):
        """Yields the address of an OTLP collector, which stores what it gets in `self.telemetry`."""
        self.telemetry.mkdir()
        command = ["node", Path(__file__).with_name("collector.cjs"), self.telemetry, protocol]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True) as collector:
            try:
                yield collector.stdout.readline().strip()
            finally:
                collector.terminate()

    def agenttrace(self, command, *arguments):
        return subprocess.check_output([os.environ["AGENTTRACE"], command, "-q", *arguments], env=self.env, text=True)

    def report(self, *arguments):
        return json.loads(self.agenttrace("report", "--format=json", *arguments))

    def assert_statuses(self, steps, *logs):
        events = records(self.agenttrace("events", *logs))
        found = Counter((event["tool"], event["status"] == "ok") for event in events)
        scripted = Counter((step.shown_as or step.tool, step.outcome == "ok") for step in steps)
        shown = "\n".join(f"{event['tool']}: {event.get('error', event['status'])[:200]}" for event in events)
        self.assertEqual((found - scripted, scripted - found), ({}, {}), shown)

    def assert_nothing_lost(self, report):
        losses = ["skipped_files", "skipped_records", "unanswered_calls", "unmatched_results"]
        self.assertEqual([report["coverage"][key] for key in losses], [0] * len(losses), report["coverage"])

    def assert_follows(self, *logs, logged_asides=0):
        """Checks each call, its kind of cause and all tokens. Without `logs`, the agent's own places are searched."""
        logs = logs or ["--local"]
        self.assertFalse(any(self.model.scripts.values()), "the agent stopped before the end of the script")
        self.assert_statuses(self.model.steps, *logs)
        report = self.report(*logs)
        kinds = Counter(cause["kind"] for cause in report["causes"] for _ in range(cause["count"]))
        examples = "\n".join(f"{cause['kind']}: {cause['example']}" for cause in report["causes"])
        self.assertEqual(kinds, Counter(step.outcome for step in self.model.steps if step.outcome != "ok"), examples)

        self.assert_nothing_lost(report)
        tokens = [sum(row[key] for row in report["models"]) for key in ["input_tokens", "output_tokens"]]
        answers = [TURN_USAGE] * self.model.turns + [ASIDE_USAGE] * logged_asides
        used = [sum(usage.input for usage in answers), sum(usage.output for usage in answers)]
        self.assertEqual(tokens, used, f"the model answered {self.model.asides} asides")

    def assert_cost(self, stated, *logs):
        """Holds our dollars to those that the agent stated."""
        self.assertGreater(stated, 0, "the agent has no price for this model")
        report = self.report(*logs or ["--local"])
        self.assertIsNotNone(report["cost_usd"], report["models"])
        self.assertAlmostEqual(report["cost_usd"], stated, places=6, msg=report["models"])

    def assert_tokens(self, stated, *logs):
        """Holds our totals to those that the agent stated, which are given under the keys of a report's models."""
        self.assertTrue(all(stated.values()), f"the agent left some tokens out: {stated}")
        self.assertEqual(totals(self.report(*logs or ["--local"]), *stated), stated)

    def assert_telemetry(self, steps, *, failed_turns, with_spans, usage=TURN_USAGE):
        """Checks the log events, that no span or repeated batch adds to them, and that none adds to the agent's log."""
        self.assertFalse(any(self.model.scripts.values()), "the agent stopped before the end of the script")
        [logs], spans = self.telemetry.glob("logs.*"), list(self.telemetry.glob("trace.*"))
        self.assertEqual(len(spans), int(with_spans))
        twice = self.home / "twice"
        twice.write_bytes(logs.read_bytes() * 2)
        readings = [[logs], [twice]]
        if with_spans:
            readings += [[logs, *spans], [*spans, logs], [self.telemetry]]
        if with_spans and logs.suffix == ".jsonl":
            readings.append([self.write("both.jsonl", spans[0].read_text() + logs.read_text())])

        each_turn = zip(TOKENS, [usage.input, usage.cache_read, usage.cache_write, usage.output], strict=True)
        used = {key: count * self.model.turns for key, count in each_turn}
        used |= {"turns": self.model.turns, "failed_turns": failed_turns}
        for files in readings:
            with self.subTest(files=[file.name for file in files]):
                self.assert_statuses(steps, *files)
                report = self.report(*files)
                self.assert_nothing_lost(report)
                self.assertEqual(totals(report, *used), used)

        own = self.report("--local")
        for files in [[logs], spans, [logs, *spans]]:
            with self.subTest(beside_own_log=[file.name for file in files]):
                both = self.report("--local", *files)
                self.assertEqual(both["models"], own["models"])
                self.assertEqual(both["runs"]["count"], own["runs"]["count"])
                self.assertEqual(both["all_calls"]["calls"], own["all_calls"]["calls"])
