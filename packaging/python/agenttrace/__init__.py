"""Reports and tables of AI agents' traces, from the `agenttrace` program in the same wheel.

Each function takes paths, and the command's flags as keywords: `since="7d"` is `--since=7d`, `local=True`
is `--local`, and a list repeats its flag. What the program says on standard error becomes a `Note` warning.
"""

from __future__ import annotations

import datetime
import importlib.metadata
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped]

    Path = str | os.PathLike[str]
    Value = str | float | datetime.date | os.PathLike[str]
    Flag = Value | Sequence[Value] | None

__all__ = ["Error", "GateTripped", "Note", "UsageError", "calls", "compare", "report", "runs", "show", "turns"]


class Error(Exception):
    """The input could not be read. The message names the cause and the place."""


class UsageError(Error, ValueError):
    """A keyword or its value is not one that the command takes."""


class GateTripped(Error):
    """A gate of `fail_if` has tripped. `result` is the report or the comparison."""

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result


class Note(UserWarning):
    """Something was skipped or is unknown. `quiet=True` turns most of these off."""


def report(*paths: Path, **flags: Flag) -> dict[str, Any]:
    """Returns what `agenttrace report --format json` prints."""
    result: dict[str, Any] = json.loads(_run("report", paths, {**flags, "format": "json"}))
    return result


def compare(*paths: Path, **flags: Flag) -> dict[str, Any]:
    """Compares two traces, or the two sides of one that `at` or `split` divides."""
    result: dict[str, Any] = json.loads(_run("compare", paths, {**flags, "format": "json"}))
    return result


def show(*paths: Path, **flags: Flag) -> dict[str, Any]:
    """Returns the steps of one run, or of two with their `first_difference`."""
    result: dict[str, Any] = json.loads(_run("show", paths, {**flags, "format": "json"}))
    return result


def runs(*paths: Path, **flags: Flag) -> pyarrow.Table:
    """Returns a row for each session, attempt or trace."""
    return _table("runs", paths, flags)


def turns(*paths: Path, **flags: Flag) -> pyarrow.Table:
    """Returns a row for each request to a model."""
    return _table("turns", paths, flags)


def calls(*paths: Path, **flags: Flag) -> pyarrow.Table:
    """Returns a row for each call of a tool."""
    return _table("calls", paths, flags)


def _table(command: str, paths: Sequence[Path], flags: Mapping[str, Flag]) -> pyarrow.Table:
    try:
        from pyarrow import parquet
    except ImportError as missing:
        raise ImportError(f"agenttrace.{command} needs pyarrow: pip install pyarrow") from missing
    with tempfile.TemporaryDirectory() as folder:
        output = os.path.join(folder, "table.parquet")
        _run(command, paths, {**flags, "format": "parquet", "output": output})
        return parquet.read_table(output)


def _run(command: str, paths: Sequence[Path], flags: Mapping[str, Flag]) -> bytes:
    if not paths and not any(flags.get(flag) for flag in ["local", "last_session", "input"]):
        raise UsageError("give a path, or local=True")
    arguments = [_program(), command, *_options(flags), "--", *(os.fspath(path) for path in paths)]
    ran = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    said = ran.stderr.decode(errors="replace").strip()
    if ran.returncode == 0:
        if said:
            warnings.warn(said, Note, stacklevel=3 if command in ["report", "compare", "show"] else 4)
        return ran.stdout
    if ran.returncode == 3:
        raise GateTripped(said, json.loads(ran.stdout))
    message = said.rpartition("error: ")[2] if said.count("error: ") == 1 else said
    if ran.returncode == 2:
        raise UsageError(message.partition("\n\nUsage:")[0])
    raise Error(message or f"agenttrace ended with status {ran.returncode}")


def _options(flags: Mapping[str, Flag]) -> Iterator[str]:
    for keyword, given in flags.items():
        # A keyword of Python's own, such as `from`, takes an underscore at its end.
        flag = "--" + keyword.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, Sequence) and not isinstance(given, str) else [given]:
            if value is True:
                yield flag
            elif isinstance(value, datetime.date):
                yield f"{flag}={value.isoformat()}"
            elif value is not None and value is not False:
                yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _program() -> str:
    """The wheel's own program need not be on the path, as in a notebook's kernel."""
    for file in importlib.metadata.files("agenttrace-stream") or []:
        if file.name in ["agenttrace", "agenttrace.exe"]:
            return str(file.locate())
    raise Error("the agenttrace program is missing from its wheel; install agenttrace-stream again")
