"""Runs, tables and protobuf, written once and then reused."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow  # type: ignore[import-untyped,unused-ignore]
import pyarrow.parquet  # type: ignore[import-untyped,unused-ignore]
from google.protobuf.json_format import Parse  # type: ignore[import-untyped,unused-ignore]
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from workloads import TARGET_BYTES, cached, compact

# Each new key is as long as the old, so the files are too.
RENAMED = {"tool": "name", "started_at_ms": "request_start", "duration_ms": "latency_now", "status": "result"}
MAPPING = " ".join(f"--map {field}={key}" for field, key in RENAMED.items())
OUTPUT = 'a line of output, with a "quote"\n' * 300


def chat_lines(folder: Path, runs: list[Any]) -> Path:
    """Each copy's texts differ, or Parquet would keep them once."""

    def pieces() -> Iterator[bytes]:
        text = "".join(compact({"reward": run["reward"], "messages": run["traj"]}) + "\n" for run in runs).encode()
        for copy in range(TARGET_BYTES // len(text)):
            yield re.sub(rb'("content":"(?:[^"\\]+|\\.)*+)', b"\\1 %d" % copy, text)

    return cached(folder / "chat.jsonl", pieces())


def chat_table(lines: Path) -> Path:
    path = lines.with_suffix(".parquet")
    if not path.exists():
        duckdb.read_json(str(lines)).write_parquet(str(path), row_group_size=4096)
    return path


def long_run(lines: Path) -> Path:
    """The messages of the first 120 MB of `lines`, as one run."""

    def pieces() -> Iterator[bytes]:
        with lines.open("rb") as file:
            messages = [message for line in file.readlines(120_000_000) for message in json.loads(line)["messages"]]
        yield compact({"messages": messages, "reward": 1}).encode()

    return cached(lines.with_name("long-run.json"), pieces())


def uneven_table(folder: Path) -> Path:
    """20,000 short rows and then 3,000 of 200 kB, in one row group with small pages."""

    def run(number: int) -> Any:
        call = {"id": "c", "function": {"name": "read", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": "c", "content": f"{number:8}" * (1 if number < 20_000 else 25_000)}
        return {"messages": [{"role": "assistant", "tool_calls": [call]}, result]}

    path = folder / "uneven.parquet"
    if not path.exists():
        table = pyarrow.Table.from_pylist([run(number) for number in range(23_000)])
        pyarrow.parquet.write_table(table, path, write_batch_size=16)  # type: ignore[no-untyped-call,unused-ignore]
    return path


def document(path: Path, opening: str, item: str, closing: str) -> Path:
    count = 1_000_000_000 // len(item)
    return cached(path, [opening.encode(), *[item.encode() + b","] * count, item.encode(), closing.encode()])


def inspect_sample(folder: Path) -> Path:
    usage = {"input_tokens": 900, "output_tokens": 9}
    turn = {"event": "model", "input": [{"role": "tool", "content": OUTPUT}] * 3, "output": {"usage": usage}}
    call = {"event": "tool", "id": "c", "function": "bash", "arguments": {"command": "ls"}, "result": OUTPUT}
    opening = '{"version":2,"status":"success","eval":{},"samples":[{"id":1,"epoch":1,"events":['
    return document(folder / "inspect.json", opening, f"{compact(turn)},{compact(call)}", "]}]}")


def atif_document(folder: Path) -> Path:
    step = {
        "source": "agent",
        "tool_calls": [{"tool_call_id": "c", "function_name": "bash", "arguments": {"command": "ls"}}],
        "observation": {"results": [{"content": OUTPUT}]},
        "metrics": {"prompt_tokens": 900, "completion_tokens": 9},
    }
    return document(folder / "atif.json", '{"schema_version":"ATIF-v1.6","steps":[', compact(step), "]}")


def protobuf(lines: Path) -> Path:
    """As a Collector's file exporter frames it. The lines differ only in how their trace ids begin."""

    def pieces() -> Iterator[bytes]:
        def in_base64(match: re.Match[bytes]) -> bytes:
            return match[1] + base64.b64encode(bytes.fromhex(match[2].decode()))

        with lines.open("rb") as file:
            first = next(file)
            message = Parse(re.sub(rb'((?:[sS]pan|trace)Id": ")(\w+)', in_base64, first), TracesData())
            stored, trace_ids = message.SerializeToString(), set(re.findall(rb'"traceId": "(\w+)', first))
            for copy in range(1 + sum(1 for _ in file)):
                fresh = stored
                for trace_id in (bytes.fromhex(text.decode()) for text in trace_ids):
                    fresh = fresh.replace(trace_id, copy.to_bytes(4) + trace_id[4:])
                yield len(fresh).to_bytes(4) + fresh

    return cached(lines.with_suffix(".bin"), pieces())


def renamed(lean: Path) -> Path:
    def pieces() -> Iterator[bytes]:
        text = lean.read_bytes()
        for field, key in RENAMED.items():
            text = text.replace(f'"{field}":'.encode(), f'"{key}":'.encode())
        yield text

    return cached(lean.with_name("renamed.jsonl"), pieces())
