"""The same runs, as each library that people use writes them to Parquet."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import duckdb
import polars
import pyarrow
import pyarrow.parquet

RUNS = 60


def run(number):
    """Makes a run of two calls, with only the keys that each message needs. Every third run has a failure."""
    messages = [{"role": "user", "content": "go"}]
    for name, arguments in [("find", {"query": "é"}), ("get", {"id": number})]:
        call = {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        result = 'Error: no "such" thing' if name == "get" and number % 3 == 0 else "fine"
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": result})
    return {"messages": messages, "reward": number % 2}


def with_pyarrow(lines, path):
    runs = [json.loads(line) for line in lines.read_text().splitlines()]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(runs), path)


def with_polars(lines, path):
    polars.read_ndjson(lines).write_parquet(path)


def with_duckdb(lines, path):
    duckdb.sql(f"COPY (FROM read_json('{lines}')) TO '{path}' (FORMAT parquet)")


def with_duckdb_as_json(lines, path):
    duckdb.sql(f"COPY (FROM read_json('{lines}', maximum_depth = 1)) TO '{path}' (FORMAT parquet)")


def with_datasets(lines, path):
    os.environ.update(HF_HOME=str(path.with_name("cache")), HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
    import datasets

    datasets.Dataset.from_json(str(lines), cache_dir=os.environ["HF_HOME"]).to_parquet(path)


class ParquetWriters(unittest.TestCase):
    def events(self, path):
        output = subprocess.check_output([os.environ["AGENTTRACE"], "events", "--quiet", path], text=True)
        keys = ["tool", "status", "error", "outcome"]
        return [[json.loads(line).get(key) for key in keys] for line in output.splitlines()]

    def assert_read_alike(self, lines):
        expected = self.events(lines)
        for write in [with_pyarrow, with_polars, with_duckdb, with_duckdb_as_json, with_datasets]:
            with self.subTest(write.__name__):
                path = self.folder / f"{write.__name__}.parquet"
                write(lines, path)
                self.assertEqual(self.events(path), expected)
        return expected

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_messages_as_lists_and_as_strings(self):
        spellings = {"lists": list, "one string": json.dumps, "strings": lambda it: [json.dumps(one) for one in it]}
        for name, spell in spellings.items():
            with self.subTest(name):
                lines = self.folder / f"{name}.jsonl"
                runs = [it | {"messages": spell(it["messages"])} for it in map(run, range(RUNS))]
                lines.write_text("".join(json.dumps(it) + "\n" for it in runs))
                statuses = [status for _, status, *_ in self.assert_read_alike(lines)]
                self.assertEqual((len(statuses), statuses.count("error")), (RUNS * 2, RUNS // 3))

    def test_the_example_of_the_project(self):
        events = self.assert_read_alike(Path(__file__).parents[2] / "examples/runs.jsonl")
        self.assertIn("error", [status for _, status, *_ in events])
