"""OTLP/JSON as real producers write it."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities.instrumentation import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel


def events_of(produce, processor):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spans.jsonl"
        provider = TracerProvider()
        provider.add_span_processor(processor(FileSpanExporter(path)))
        produce(provider)
        provider.shutdown()
        lines = subprocess.check_output([os.environ["AGENTTRACE"], "events", "--quiet", path], text=True)
    return [json.loads(line) for line in lines.splitlines()]


class Producers(unittest.TestCase):
    def test_the_python_sdk(self):
        def produce(provider):
            tracer = provider.get_tracer("interop")

            def tool(name, **attributes):
                return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **attributes}

            start = 1_767_225_600_000_000_000
            with tracer.start_as_current_span("chat", attributes={"gen_ai.usage.input_tokens": 900}):
                outer = tracer.start_span(
                    "a", attributes=tool("search", **{"gen_ai.usage.input_tokens": 7}), start_time=start
                )
                tracer.start_span("b", trace.set_span_in_context(outer), attributes=tool("search")).end()
                outer.end(start + 120_500_000)
                with self.assertRaises(TimeoutError), tracer.start_as_current_span("c", attributes=tool("fetch")):
                    raise TimeoutError("no answer")

        for processor in [SimpleSpanProcessor, BatchSpanProcessor]:
            search, fetch = events_of(produce, processor)
            self.assertEqual([search[key] for key in ["tool", "duration_ms", "input_tokens"]], ["search", 121, 7])
            self.assertEqual([fetch["status"], fetch["error"]], ["error", "TimeoutError: no answer"])

    def test_pydantic_ai(self):
        attempts = []

        def search(query: str) -> str:
            return "found"

        def fetch(url: str) -> str:
            attempts.append(url)
            if len(attempts) == 1:
                raise ModelRetry("try again")
            raise ConnectionError("refused")

        def produce(provider):
            instrumentation = Instrumentation(InstrumentationSettings(tracer_provider=provider))
            agent = Agent(TestModel(), tools=[search, fetch], capabilities=[instrumentation])
            with self.assertRaises(ConnectionError):
                agent.run_sync("go")

        events = sorted(events_of(produce, SimpleSpanProcessor), key=lambda event: event["tool"])
        outcomes = [(event["tool"], event["status"], event["input_tokens"]) for event in events]
        self.assertEqual(outcomes, [("fetch", "error", 0), ("fetch", "error", 0), ("search", "ok", 0)])
        self.assertIn("refused", events[1]["error"])
