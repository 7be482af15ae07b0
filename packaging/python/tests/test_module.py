"""The installed module, and its tables in the libraries that people use. `packaging/test` installs it."""

import datetime
import json
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import agenttrace
import duckdb
import pandas
import polars
import pyarrow

EXAMPLES = Path(__file__).parents[3] / "examples"
SESSION, RUNS = EXAMPLES / "claude-code.jsonl", EXAMPLES / "runs.jsonl"


class Module(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore", agenttrace.Note)
        self.assertIn("site-packages", agenttrace.__file__)

    def test_the_tables_add_up_to_the_report_in_every_library(self):
        report, calls, turns = agenttrace.report(SESSION), agenttrace.calls(SESSION), agenttrace.turns(SESSION)
        totals = report["totals"]
        self.assertEqual(calls.to_pandas()["duration_ms"].sum(), totals["total_duration_ms"])
        self.assertEqual(polars.from_arrow(calls).filter(status="ok").height, totals["total_events"])
        self.assertGreater(report["cost_usd"], 1)
        self.assertAlmostEqual(duckdb.from_arrow(turns).sum("cost_usd").fetchall()[0][0], report["cost_usd"])
        self.assertEqual(duckdb.from_arrow(calls).min("position.file").fetchall()[0][0], str(SESSION))

    def test_a_run_is_shown_step_by_step(self):
        shown = agenttrace.show(SESSION, run="fix")
        self.assertEqual(sum(step["kind"] == "call" for step in shown["steps"]), 16)
        with self.assertRaises(agenttrace.UsageError):
            agenttrace.show(SESSION)

    def test_columns_have_real_types_even_when_all_is_unknown(self):
        runs = agenttrace.runs(RUNS, by=["checkpoint"], where=["reward>=1", "task=parse"])
        types = [runs.schema.field(name).type for name in ["calls", "reward", "started_at_ms", "checkpoint"]]
        self.assertEqual(types, [pyarrow.int64(), pyarrow.float64(), pyarrow.int64(), pyarrow.string()])
        self.assertEqual(runs["checkpoint"].to_pylist(), ["v1", "v2", "v2"])
        self.assertEqual(runs["started_at_ms"].null_count, 3)
        self.assertEqual(agenttrace.calls(SESSION, since=datetime.date(2999, 1, 1)).num_rows, 0)

    def test_a_key_is_a_column_of_numbers_only_if_all_its_values_are(self):
        event = {"tool": "a", "started_at_ms": 0, "duration_ms": 1, "status": "ok"}
        # The last row lies in a second row group.
        rows = [event | {"step": n, "heat": n, "late": n, "code": "007"} for n in range(70_000)]
        rows[-1] |= {"heat": -0.5, "late": "best"}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "t.jsonl")
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
            calls = agenttrace.calls(path, by=["step", "heat", "late", "code"])
        for name, convert in [("step", int), ("heat", float), ("late", str), ("code", str)]:
            self.assertEqual(calls[name].to_pylist(), [convert(row[name]) for row in rows], name)
        self.assertEqual([calls[name].type for name in ["step", "heat"]], [pyarrow.int64(), pyarrow.float64()])

    def test_every_form_holds_the_same_calls(self):
        expected = agenttrace.calls(SESSION).select(["tool", "duration_ms", "cause"]).to_pylist()
        with tempfile.TemporaryDirectory() as folder:
            for form in ["csv", "jsonl", "parquet"]:
                path = f"{folder}/calls.{form}"
                subprocess.run(
                    [Path(sys.executable).with_name("agenttrace"), "calls", "-q", SESSION, "-o", path], check=True
                )
                rows = duckdb.sql(f"select tool, duration_ms, cause from '{path}'").fetchall()
                self.assertEqual(rows, [tuple(row.values()) for row in expected], form)
            self.assertEqual(len(pandas.read_csv(f"{folder}/calls.csv")), len(expected))
            self.assertEqual(polars.read_parquet(f"{folder}/calls.parquet").height, len(expected))

    def test_errors_are_exceptions_and_notes_are_warnings(self):
        self.assertEqual(
            agenttrace.compare(RUNS, split="checkpoint=v1,v2", from_="chat")["outcomes"]["verdict"], "rose"
        )
        with self.assertRaisesRegex(agenttrace.Error, "^cannot open the input.*-missing"):
            agenttrace.report("-missing")
        with self.assertRaisesRegex(agenttrace.UsageError, "--no-such"):
            agenttrace.runs(RUNS, no_such=1)
        with self.assertRaises(agenttrace.GateTripped) as tripped:
            agenttrace.report(RUNS, fail_if="solve_rate<0.9")
        self.assertEqual(tripped.exception.result["outcomes"]["tasks"], 8)
        with self.assertWarnsRegex(agenttrace.Note, "nothing in the trace has the key"):
            agenttrace.report(RUNS, where="colour=red")

    def test_the_example_ends_in_a_plot(self):
        with tempfile.TemporaryDirectory() as folder:
            plot = Path(folder, "plot.png")
            subprocess.run([sys.executable, EXAMPLES / "notebook/cost_by_turn.py", SESSION, plot], check=True)
            self.assertEqual(plot.read_bytes()[1:4], b"PNG")
