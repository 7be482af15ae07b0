"""Very many small runs, sessions and traces, written once and then reused."""

from pathlib import Path
from typing import Any

from workloads import cached, compact

MILLION = 1_000_000


def numbered(path: Path, records: list[Any], copies: int) -> Path:
    """Writes `records` as lines, again and again, with the copy's number in place of each `#`."""
    text = "".join(compact(record) + "\n" for record in records).encode()
    return cached(path, (text.replace(b"#", b"%015x" % copy) for copy in range(copies)))


def evaluation_runs(folder: Path) -> Path:
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "found"}]
    return numbered(folder / "million-runs.jsonl", [{"task_id": "#", "reward": 1, "messages": messages}], MILLION)


def sessions(folder: Path, are_apart: bool) -> Path:
    """A million calls of Claude Code, in one session or each in its own."""

    def record(role: str, block: Any, **message: Any) -> Any:
        session = f"00000000-0000-0000-0{'#' if are_apart else '0' * 15}"
        envelope = {"parentUuid": None, "sessionId": session, "type": role, "timestamp": "2026-01-01T00:00:00Z"}
        return {**envelope, "message": {"content": [block], **message}}

    call = {"type": "tool_use", "id": "toolu_#", "name": "Read", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "toolu_#", "content": "text"}
    usage = {"input_tokens": 100, "output_tokens": 10}
    records = [record("assistant", call, id="msg_#", model="model", usage=usage), record("user", result)]
    return numbered(folder / f"million-{'sessions' if are_apart else 'calls'}.jsonl", records, MILLION)


def traces(folder: Path, calls: int, total_calls: int = MILLION) -> Path:
    """Spans of which a third are calls. A trace has a root, `calls` calls, and turns."""

    def span(number: int, attributes: dict[str, str]) -> Any:
        return {
            "traceId": "5b8efff7980381030#",
            "spanId": f"{number:x}#",
            "parentSpanId": "" if number == 1 else "1#",
            "name": attributes["gen_ai.operation.name"],
            "startTimeUnixNano": "1767225600000000000",
            "endTimeUnixNano": "1767225600250000000",
            "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()],
        }

    call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
    turn = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "model", "gen_ai.usage.input_tokens": "100"}
    kinds = [{"gen_ai.operation.name": "invoke_agent"}, *[call] * calls, *[turn] * (2 * calls - 1)]
    spans = [span(number, attributes) for number, attributes in enumerate(kinds, 1)]
    batch = {"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}
    return numbered(folder / f"traces-{calls}-{total_calls}.jsonl", [batch], total_calls // calls)
