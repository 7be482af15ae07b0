"""Seeded traces of about 500 MB, written once and then reused."""

import json
import os
import random
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]

TARGET_BYTES = 500_000_000
VERBS = ["read", "write", "search", "fetch", "list", "run", "query", "edit", "open", "summarize"]
NOUNS = ["file", "web", "database", "ticket", "repository"]
TOOLS = [f"{verb}_{noun}" for verb in VERBS for noun in NOUNS]
WORDS = ["the", "tool", "returned", "function", "value", "import", "self", "of", "in", "request", "a", "status"]
ESCAPED = ["\n", "\n    ", "\t", '"quoted"', "C:\\path", "naïve"]


def lean(rng: random.Random, failure_rate: float = 0.02) -> Iterator[Event]:
    """50 tools, durations over four orders of magnitude, and a tenth without tokens."""
    clock = 1_767_225_600_000
    while True:
        clock += rng.getrandbits(7)
        event: Event = {
            "tool": rng.choice(TOOLS),
            "started_at_ms": clock,
            "duration_ms": int(rng.lognormvariate(5.5, 1.5)),
            "status": "ok",
        }
        if rng.random() < failure_rate:
            event["status"] = "error"
            event["error"] = rng.choice(
                [f"timed out after {clock % 9000} ms", "HTTP 503", f"no such file: /srv/{clock}.txt"]
            )
        if rng.random() < 0.9:
            event["input_tokens"] = rng.getrandbits(12)
            event["output_tokens"] = rng.getrandbits(9)
        yield event


def payloads(rng: random.Random) -> Iterator[Event]:
    """About 1.5 KB of escaped text and nested arguments in each event, all ignored."""
    text = " ".join(rng.choices(WORDS * 4 + ESCAPED, k=500_000))
    for event in lean(rng):
        start = rng.randrange(len(text) - 2000)
        event["arguments"] = {
            "path": f"/srv/app/{rng.choice(WORDS)}/{start}.py",
            "options": {"limit": rng.getrandbits(8), "recursive": rng.random() < 0.5, "score": 0.25},
            "filters": [{"field": word, "value": None} for word in rng.sample(WORDS, rng.randrange(4))],
        }
        event["result"] = text[start : start + rng.randrange(800, 1800)]
        yield event


def shuffled(rng: random.Random) -> Iterator[Event]:
    """A new key order in every event, and a tenth failing with escapes and CJK text."""
    for event in lean(rng, failure_rate=0.1):
        if "error" in event:
            event["error"] += '\n\t接続がタイムアウトしました: "重试失败"'
        members = list(event.items())
        rng.shuffle(members)
        yield dict(members)


def failures(rng: random.Random) -> Iterator[Event]:
    return lean(rng, failure_rate=1)


def failing(rng: random.Random) -> Iterator[Event]:
    return lean(rng, failure_rate=0.1)


def hinted(rng: random.Random) -> Iterator[Event]:
    """Every event has a subtool, a size, one of 25,000 sessions and a model."""
    for number, event in enumerate(lean(rng)):
        yield event | {
            "subtool": f"git {rng.choice(VERBS)}",
            "context_bytes": rng.getrandbits(14),
            "session": f"5b8efff7-9803-8103-d269-{number // 85:012x}",
            "model": rng.choice(["small-model-2", "medium-model-2", "large-model-2"]),
        }


def distinct_sessions(rng: random.Random) -> Iterator[Event]:
    for number, event in enumerate(hinted(rng)):
        yield event | {"session": f"5b8efff7-9803-8103-d269-{number // 2:012x}"}


def distinct_tools(rng: random.Random) -> Iterator[Event]:
    for number, event in zip(range(1_000_000), lean(rng), strict=False):
        yield event | {"tool": f"generated_tool_{number}"}


def distinct_messages(rng: random.Random) -> Iterator[Event]:
    """Messages that no mask brings together."""
    for _, event in zip(range(1_000_000), failures(rng), strict=False):
        yield event | {"error": "cannot find " + "".join(rng.choices("ghijklmnopqrstuvwxyz", k=12))}


compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
spaced = json.JSONEncoder(sort_keys=True).encode


def pretty(event: Event) -> str:
    members = ",".join(f'\n      "{key}": {compact(value)}' for key, value in event.items())
    return f"\n    {{{members}\n    }}"


KINDS: dict[str, tuple[Callable[[random.Random], Iterator[Event]], Callable[[Event], str]]] = {
    "lean": (lean, compact),
    "spaced": (lean, spaced),
    "pretty": (lean, pretty),
    "payloads": (payloads, compact),
    "shuffled": (shuffled, compact),
    "failures": (failures, compact),
    "failing": (failing, compact),
    "hinted": (hinted, compact),
    "sessions": (distinct_sessions, compact),
    "tools": (distinct_tools, compact),
    "messages": (distinct_messages, compact),
}


def cached(path: Path, pieces: Iterable[bytes]) -> Path:
    """Writes `pieces` to `path` unless it exists. An interrupted run leaves no short file."""
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(pieces)
            # Or the kernel would write it out during the timing.
            if file.tell() > 10_000_000:
                os.fsync(file)
        partial.rename(path)
    return path


def trace(folder: Path, name: str) -> Path:
    """`name` is a kind, and `.json` for one document or `.jsonl` for JSON Lines."""
    kind, extension = name.split(".")
    events, encode = KINDS[kind]
    comma = ", " if encode is spaced else ","
    opening, separator, closing = ('{"events":[', comma, "]}") if extension == "json" else ("", "\n", "\n")

    def pieces() -> Iterator[bytes]:
        written = 0
        for event in events(random.Random(1)):
            piece = ((separator if written else opening) + encode(event)).encode()
            written += len(piece)
            yield piece
            if written >= TARGET_BYTES:
                break
        yield closing.encode()

    return cached(folder / name, pieces())


def repeated(folder: Path, times: int) -> Path:
    """The lean document's events, `times` over, in one document."""

    def pieces() -> Iterator[bytes]:
        events = trace(folder, "lean.json").read_bytes()[len('{"events":[') : -2]
        yield from [b'{"events":[', events, *[b",", events] * (times - 1), b"]}"]

    return cached(folder / f"lean-x{times}.json", pieces())


def lean_parts(folder: Path, count: int) -> Iterator[bytes]:
    """The first 480 MB of the lean lines, in `count` equal parts."""
    with trace(folder, "lean.jsonl").open("rb") as lines:
        for _ in range(count):
            yield lines.read(480_000_000 // count) + lines.readline()


def small_files(folder: Path) -> Path:
    root = folder / "small-files"
    root.mkdir(exist_ok=True)
    for number, part in enumerate(lean_parts(folder, 10_000)):
        cached(root / f"{number:05}.jsonl", [part])
    return root


def zstd_files(folder: Path) -> Path:
    root = folder / "zstd-files"
    root.mkdir(exist_ok=True)
    for number, part in enumerate(lean_parts(folder, 32)):
        frames = (subprocess.run(["zstd"], input=text, stdout=subprocess.PIPE, check=True).stdout for text in [part])
        cached(root / f"{number:02}.jsonl.zst", frames)
    return root


def long_string(folder: Path) -> Path:
    opening = b'{"events":[{"tool":"read","started_at_ms":0,"duration_ms":1,"status":"ok","result":"'
    return cached(folder / "long-string.json", [opening, *[b"x" * 1_000_000] * 1000, b'"}]}'])


def with_fresh_ids(transcript: bytes, copy: int) -> bytes:
    """Makes a copy of a transcript count as new calls and turns."""
    return re.sub(rb'"(toolu|msg|req)_', b'"\\1_%dx' % copy, transcript)


def transcripts(folder: Path, samples: list[bytes]) -> Path:
    """1 GB of Claude Code transcripts, in a folder that can serve as `CLAUDE_CONFIG_DIR`."""
    root = folder / "claude"
    copy = written = 0
    while written < 1_000_000_000:
        project = root / "projects" / f"project-{copy // 100}"
        project.mkdir(parents=True, exist_ok=True)
        pieces = (with_fresh_ids(sample, copy) for sample in [samples[copy % len(samples)]])
        written += cached(project / f"session-{copy}.jsonl", pieces).stat().st_size
        copy += 1
    return root


def long_transcript(folder: Path, samples: list[bytes], gigabytes: int) -> Path:
    whole = b"".join(samples)
    copies = range(gigabytes * 1_000_000_000 // len(whole) + 1)
    return cached(folder / f"transcript-{gigabytes}.jsonl", (with_fresh_ids(whole, copy) for copy in copies))


def log_with_nuls(folder: Path, sample: bytes) -> Path:
    """A crash can leave a stretch of NUL bytes in a file that was being appended to."""
    return cached(folder / "nuls.jsonl", [sample, *[bytes(1_000_000)] * 1000, with_fresh_ids(sample, 1)])


def real_otlp(folder: Path, sample: bytes, extension: str) -> Path:
    """Copies of one export under fresh trace ids: a batch a line for `jsonl`, one document for `json`."""
    resources = json.dumps(json.loads(sample)["resourceSpans"])[1:-1].encode()
    opening, closing = b'{"resourceSpans": [', b"]}\n"
    separator = closing + opening if extension == "jsonl" else b", "

    def pieces() -> Iterator[bytes]:
        for copy in range(TARGET_BYTES // len(resources)):
            yield separator if copy else opening
            yield re.sub(rb'"traceId": ".{8}', b'"traceId": "%08x' % copy, resources)
        yield closing

    return cached(folder / f"real-otlp.{extension}", pieces())


def image_line(folder: Path) -> Path:
    """A transcript of one call, whose result is a line of 200 MB."""
    envelope = {"parentUuid": None, "sessionId": "s", "timestamp": "2026-01-01T00:00:00Z"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {}}
    image = {"type": "image", "source": {"type": "base64", "data": "@"}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [image]}
    lines = [
        compact(envelope | {"type": "assistant", "message": {"id": "msg_1", "content": [call]}}),
        compact(envelope | {"type": "user", "message": {"content": [result]}}),
    ]
    before, after = "\n".join(lines).encode().split(b"@")
    return cached(folder / "image.jsonl", [before, *[b"QUJD" * 250_000] * 200, after])


def otlp_document(folder: Path) -> Path:
    """2 GB of spans on one line, every second one a tool call."""

    def span(operation: str) -> bytes:
        attributes = {"gen_ai.operation.name": operation, "gen_ai.tool.name": "search", "text": "x" * 1600}
        return compact(
            {
                "traceId": "5b8efff798038103d269b633813fc60c",
                "spanId": "%016x",
                "name": operation,
                "startTimeUnixNano": "1767225600000000000",
                "endTimeUnixNano": "1767225600250000000",
                "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()],
            }
        ).encode()

    def pieces() -> Iterator[bytes]:
        spans = [span("execute_tool"), span("chat")]
        yield b'{"resourceSpans":[{"scopeSpans":[{"spans":['
        for number in range(2_000_000_000 // len(spans[0])):
            yield (b"," if number else b"") + spans[number % 2] % (number + 1)
        yield b"]}]}]}"

    return cached(folder / "otlp.json", pieces())


def mcp_session(folder: Path) -> Path:
    """A handshake, and one call with 5 million inline events before its `name` and `id`."""

    def pieces() -> Iterator[bytes]:
        client = {"name": "bench", "version": "0"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        yield compact({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}).encode()
        yield b'\n{"method":"tools/call","params":{"arguments":{"events":['
        for number, event in zip(range(5_000_000), lean(random.Random(1)), strict=False):
            yield (b"," if number else b"") + compact(event).encode()
        yield b']},"name":"summarize_trace"},"jsonrpc":"2.0","id":1}\n'

    return cached(folder / "mcp-session.jsonl", pieces())


def mcp_arguments(folder: Path) -> Path:
    """The same 5 million events as a document."""

    def pieces() -> Iterator[bytes]:
        session = mcp_session(folder).read_bytes()
        yield session[session.index(b'{"events":[') : session.rindex(b',"name":')]

    return cached(folder / "mcp-arguments.json", pieces())
