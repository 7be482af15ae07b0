"""Parquet, protobuf and evaluation logs as their real producers write them."""

import datetime
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import pyarrow
import pyarrow.parquet
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


def events(*arguments):
    lines = subprocess.check_output([os.environ["AGENTTRACE"], "events", "--quiet", *arguments], text=True)
    return [json.loads(line) for line in lines.splitlines()]


def outcomes(*arguments):
    return [(event["tool"], event["status"]) for event in events(*arguments)]


class Producers(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_pyarrow(self):
        def message(role, content=None, calls=None, answers=None):
            return {"role": role, "content": content, "tool_calls": calls, "tool_call_id": answers}

        def run(number):
            calls = [{"id": f"c{n}", "function": {"name": "get", "arguments": "{}"}} for n in range(number % 3)]
            results = [message("tool", "Error: é" if number % 2 else "", answers=call["id"]) for call in calls]
            return {"messages": [message("user", "go"), message("assistant", calls=calls), *results], "reward": 0.5}

        runs, path = [run(number) for number in range(1, 500)], self.folder / "t"
        lines = self.folder / "lines"
        lines.write_text("".join(json.dumps(run) + "\n" for run in runs))
        expected = outcomes(lines)
        self.assertEqual(len(expected), 499)
        for codec in ["snappy", "zstd", "gzip", "lz4", "brotli", "none"]:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(runs), path, compression=codec, row_group_size=70)
            self.assertEqual(outcomes(path), expected)

        at = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
        own = {"tool": ["a"], "started_at_ms": [at], "duration_ms": [2.0], "status": ["ok"], "error": [None]}
        pyarrow.parquet.write_table(pyarrow.table({**own, "call": [{"name": "b", "at": at}]}), path)
        self.assertEqual(events(path)[0]["started_at_ms"], 1_767_225_600_000)
        [mapped] = events(path, "--map=tool=call.name", "--map=started_at_ms=call.at")
        self.assertEqual((mapped["tool"], mapped["started_at_ms"]), ("b", 1_767_225_600_000))

    def test_durations_and_half_floats(self):
        path, lasted = self.folder / "t", [datetime.timedelta(seconds=2)]
        for unit in ["s", "ms", "us", "ns"]:
            took = pyarrow.array(lasted, pyarrow.duration(unit))
            own = {"tool": ["a"], "tags": [[{"x": 1}]], "started_at_ms": [1], "duration_ms": took, "took": took}
            outcome = pyarrow.array([1.0]).cast(pyarrow.float16())
            pyarrow.parquet.write_table(pyarrow.table({**own, "status": ["ok"], "outcome": outcome}), path)
            for flags in [[], ["--map=duration_ms=took"], [f"--map=duration_ms=took:{unit}"]]:
                [event] = events(path, *flags)
                self.assertEqual((event["duration_ms"], float(event["outcome"])), (2000, 1))

    def test_a_negative_duration_keeps_its_sign(self):
        took = pyarrow.array([-500], pyarrow.duration("ms"))
        own = {"tool": ["a"], "started_at_ms": [1], "took": took, "status": ["ok"]}
        pyarrow.parquet.write_table(pyarrow.table(own), self.folder / "t")
        with self.assertRaises(subprocess.CalledProcessError):
            events(self.folder / "t", "--map=duration_ms=took")

    def test_a_flipped_bit_under_a_checksum(self):
        own = {"tool": ["a"], "started_at_ms": [1], "duration_ms": [0x123456], "status": ["ok"]}
        path, plain = self.folder / "t", {"compression": "none", "write_statistics": False}
        pyarrow.parquet.write_table(pyarrow.table(own), path, write_page_checksum=True, **plain)
        path.write_bytes(path.read_bytes().replace(b"\x56\x34\x12", b"\x57\x34\x12"))
        ran = subprocess.run([os.environ["AGENTTRACE"], "events", path], capture_output=True, text=True)
        self.assertEqual((ran.returncode, ran.stdout), (1, ""))
        self.assertIn("checksum", ran.stderr)

    def test_row_groups_of_any_size_at_any_thread_count(self):
        def run(number):
            calls = [{"id": "c", "function": {"name": f"tool_{number % 7}", "arguments": "{}"}}]
            exchange = [{"role": "assistant", "tool_calls": calls}, {"role": "tool", "tool_call_id": "c"}]
            return {"messages": exchange * 5, "reward": number % 2}

        table, path = pyarrow.Table.from_pylist([run(number) for number in range(20_000)]), self.folder / "t"
        reports = set()
        # One group of them all has more facts than a job may hold.
        for rows, threads in [(20_000, 1), (20_000, 3), (300, 3)]:
            pyarrow.parquet.write_table(table, path, row_group_size=rows)
            command = [os.environ["AGENTTRACE"], "report", "-q", "--format=json", "--by=session", path]
            reports.add(subprocess.check_output([*command, f"--threads={threads}"]))
        [report] = reports
        self.assertEqual(json.loads(report)["totals"]["total_events"], 100_000)

    def test_the_protobuf_encoder(self):
        exporter, provider = InMemorySpanExporter(), TracerProvider(resource=Resource({"service.version": 2}))
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "fetch"}
        with self.assertRaises(TimeoutError), provider.get_tracer("t").start_as_current_span("c", attributes=tool):
            raise TimeoutError('no "answer"')
        message = encode_spans(exporter.get_finished_spans()).SerializeToString()
        for content in [message, len(message).to_bytes(4) + message]:
            (self.folder / "t").write_bytes(content)
            [event] = events(self.folder / "t", "--where=service.version=2")
            self.assertEqual(event["error"], 'TimeoutError: no "answer"')

    def test_inspect(self):
        os.environ["XDG_DATA_HOME"] = str(self.folder / "data")
        from inspect_ai import Task, eval
        from inspect_ai.dataset import Sample
        from inspect_ai.model import ModelOutput, ModelUsage, get_model
        from inspect_ai.scorer import includes
        from inspect_ai.solver import generate, use_tools
        from inspect_ai.tool import bash

        for form in ["eval", "json"]:
            outputs = [ModelOutput.for_tool_call("mockllm/model", "bash", {"command": it}) for it in ["true", "false"]]
            outputs.append(ModelOutput.from_content("mockllm/model", "done"))
            for output in outputs:
                output.usage = ModelUsage(input_tokens=9, output_tokens=1, total_tokens=10)
            task = Task([Sample("go", target="done")], solver=[use_tools(bash()), generate()], scorer=includes())
            model, logs = get_model("mockllm/model", custom_outputs=outputs), self.folder / form
            eval(task, model=model, sandbox="local", log_dir=str(logs), log_format=form, display="none")
            found = [(event["status"], event["outcome"], event["input_tokens"]) for event in events(logs)]
            self.assertEqual(found, [("ok", "C", 9), ("error", "C", 9)])

    def test_mini_swe_agent(self):
        os.environ.update(MSWEA_GLOBAL_CONFIG_DIR=str(self.folder / "config"), MSWEA_SILENT_STARTUP="1")
        from minisweagent.agents.default import DefaultAgent
        from minisweagent.environments.local import LocalEnvironment
        from minisweagent.models.test_models import DeterministicModel, make_output

        commands = ["true", "false", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
        model = DeterministicModel(outputs=[make_output("", [{"command": it}], cost=0) for it in commands])
        path = self.folder / "run.traj.json"
        DefaultAgent(model, LocalEnvironment(), system_template="s", instance_template="i", output_path=path).run("go")
        self.assertEqual(outcomes(path), [("bash", "ok"), ("bash", "error")])
