"""Runs agenttrace beside its peers, checks that the answers agree, and prints Markdown tables."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import agent_workloads
import bulk_workloads
import narrow_workloads
import run_workloads
import workloads
from measure import ROUNDS, alone, ordered_share, output_of, race

US = shlex.quote(os.environ["AGENTTRACE"])
DUCKDB = shlex.join([sys.executable, str(Path(__file__).with_name("duckdb_peer.py"))])
TOOL_KEYS = ["tool", "calls", "errors", "total_duration_ms", "max_duration_ms", "input_tokens", "output_tokens"]

Table = Iterator[list[str]]


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


def summary_of(path: Path) -> Any:
    return json.loads(output_of(f"{US} summarize -q --max-errors 0 {quoted(path)}"))


def check(agrees: bool, what: str) -> None:
    if not agrees:
        sys.exit(f"the answers disagree: {what}")


def check_tools(path: Path, peer: str) -> None:
    """Each of our tools must be a line of the peer's output."""
    lines = set(output_of(f"{peer} {quoted(path)}").splitlines())
    ours = {" ".join(str(tool[key]) for key in TOOL_KEYS) for tool in summary_of(path)["tools"]}
    check(ours <= lines, f"{peer} on {path.name}")


def corpus(path: str) -> Path:
    return Path(os.environ["AGENTTRACE_CORPUS"], path)


def transcript_samples() -> list[bytes]:
    """ccusage counts the copies in `progress` records, so the answers could not agree on a file that has them."""
    samples = [path.read_bytes() for path in sorted(corpus("claude-code").rglob("*.jsonl"))]
    return [sample for sample in samples if b'"agent_progress"' not in sample]


def real_otlp(folder: Path, extension: str) -> Path:
    return workloads.real_otlp(folder, corpus("recorded/strands.json").read_bytes(), extension)


def chat_lines(folder: Path) -> Path:
    return bulk_workloads.chat_lines(folder, json.loads(corpus("bulk/chat/tau-bench-airline.json").read_bytes()))


def summarize(path: Path) -> str:
    return f"{US} summarize -q {quoted(path)}"


def against(name: str, ours: str, other_name: str, other: str, scale: float = 1, rounds: int = ROUNDS) -> list[str]:
    """A row with our time over the other's, times `scale`."""
    result = race(ours, other, rounds)
    our_cells = [f"{result.ours.seconds:.2f} s", f"{result.ours.peak_mb:.0f} MB"]
    return [name, *our_cells, other_name, f"{result.theirs.seconds:.2f} s", f"{scale / result.speedup:.2f}"]


def per_byte(name: str, path: Path, other_name: str, other: Path) -> list[str]:
    scale = other.stat().st_size / path.stat().st_size
    return against(name, summarize(path), f"{other_name}, for each byte", summarize(other), scale)


def speed(folder: Path) -> Table:
    yield ["Workload", "agenttrace", "Peak", "Peer", "Its time", "Its peak", "Speedup"]
    simdjson = shlex.quote(os.environ["SIMDJSON_PEER"])

    def row(name: str, ours: str, peer: str, theirs: str, start_up: float = 0) -> list[str]:
        result = race(ours, theirs)
        their_seconds = result.theirs.seconds - start_up
        speedup = result.speedup * their_seconds / result.theirs.seconds
        our_cells = [f"{result.ours.seconds:.2f} s", f"{result.ours.peak_mb:.0f} MB"]
        return [name, *our_cells, peer, f"{their_seconds:.2f} s", f"{result.theirs.peak_mb:.0f} MB", f"{speedup:.1f}x"]

    for kind in ["lean", "spaced", "pretty", "payloads", "shuffled"]:
        for extension, form in [("json", "document"), ("jsonl", "lines")]:
            path = workloads.trace(folder, f"{kind}.{extension}")
            check_tools(path, simdjson)
            yield row(f"{kind}, {form}", f"{US} summarize {quoted(path)}", "simdjson", f"{simdjson} {quoted(path)}")
    for kind in ["lean", "spaced"]:
        path = workloads.trace(folder, f"{kind}.jsonl")
        check_tools(path, DUCKDB)
        ours, theirs = f"{US} summarize {quoted(path)}", f"{DUCKDB} {quoted(path)}"
        yield row(f"{kind}, lines", ours, "DuckDB", theirs, start_up=alone(DUCKDB).seconds)
    cat = f"cat {quoted(workloads.trace(folder, 'lean.json'))}"
    yield row("lean, document, on a pipe", f"{cat} | {US} summarize", "`cat` on that pipe", f"{cat} | cat")


def memory(folder: Path) -> Table:
    yield ["Workload", "From a file", "Peak", "From a pipe", "Peak"]
    for name, command, path in [
        ("lean, 5 GB", "summarize", workloads.repeated(folder, 10)),
        ("3.3 million failures", "summarize", workloads.trace(folder, "failures.json")),
        ("one ignored string of 1 GB", "summarize", workloads.long_string(folder)),
        ("1 million distinct tools", "summarize", workloads.trace(folder, "tools.json")),
        ("1 million different messages, `report`", "report", workloads.trace(folder, "messages.json")),
    ]:
        runs = [alone(f"{US} {command} {quoted(path)}"), alone(f"cat {quoted(path)} | {US} {command}")]
        yield [name, *(cell for run in runs for cell in [f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB"])]


def commands(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    lean = workloads.trace(folder, "lean.jsonl")
    for name, path in [("lean", lean), ("10% failures", workloads.trace(folder, "failing.jsonl"))]:
        yield against(f"`report`, {name}", f"{US} report {quoted(path)}", "`summarize`", summarize(path))
    yield per_byte("hinted", workloads.trace(folder, "hinted.jsonl"), "lean", lean)

    small, compressed = workloads.small_files(folder), workloads.zstd_files(folder)
    for parts in [small, compressed]:
        whole = json.loads(output_of(f"zstd -dcf {quoted(parts)}/* | {US} summarize"))
        check(whole == json.loads(output_of(summarize(parts))), parts.name)
    yield against("lean, in 10,000 files", summarize(small), "`cat` of them", f"cat {quoted(small)}/*")
    test = f"ls {quoted(compressed)}/* | xargs -n 16 -P 2 zstd -qt"
    yield against("lean, in 32 zstd files", summarize(compressed), "two `zstd -t` side by side", test)

    session, arguments = quoted(workloads.mcp_session(folder)), workloads.mcp_arguments(folder)
    reply = json.loads(output_of(f"{US} mcp <{session}").splitlines()[1])["result"]["structuredContent"]
    check(reply["totals"] == summary_of(arguments)["totals"], "MCP")
    piped = f"cat {quoted(arguments)} | {US} summarize"
    yield against("`mcp`, 5 million inline events", f"cat {session} | {US} mcp", "`summarize`", piped)


def logs(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    samples = transcript_samples()
    transcript = workloads.long_transcript(folder, samples, 1)
    peer = f"{shlex.quote(os.environ['TRANSCRIPT_PEER'])} {quoted(transcript)}"
    report = json.loads(output_of(f"{US} report -q --format json {quoted(transcript)}"))
    left_out = report["coverage"]["unanswered_calls"] + report["coverage"]["duplicate_calls"]
    check(report["totals"]["total_events"] + left_out == int(output_of(peer).split()[0]), "the transcript's calls")
    yield against("1 GB of Claude Code, in one file", summarize(transcript), "simdjson", peer)
    if "TRANSCRIPT_FLOOR" in os.environ:
        floor = f"{shlex.quote(os.environ['TRANSCRIPT_FLOOR'])} {quoted(transcript)}"
        check(output_of(floor).split()[:6] == output_of(peer).split()[:6], "the sketch's counts")
        yield against("The same", summarize(transcript), "the sketch", floor)

    root = workloads.transcripts(folder, samples)
    with tempfile.TemporaryDirectory() as home:
        program = shlex.quote(os.environ["CCUSAGE"])
        homes = f"HOME={shlex.quote(home)} XDG_CONFIG_HOME={shlex.quote(home)} CLAUDE_CONFIG_DIR={quoted(root)}"
        ccusage = f"{homes} {program} claude daily --offline"
        report = json.loads(output_of(f"{US} report -q --format json {quoted(root)}"))
        output_tokens = report["totals"]["total_output_tokens"] + report["coverage"]["unattributed_output_tokens"]
        check(output_tokens == json.loads(output_of(f"{ccusage} --json"))["totals"]["outputTokens"], "ccusage")
        name = f"`report` on the same in {report['coverage']['files']:,} files"
        yield against(name, f"{US} report -q {quoted(root)}", "ccusage", f"{ccusage} 2>/dev/null")
    for extension, form in [("jsonl", "lines"), ("json", "document")]:
        spans = real_otlp(folder, extension)
        scale, beside = transcript.stat().st_size / spans.stat().st_size, "simdjson on the transcript, for each byte"
        yield against(f"500 MB of real OTLP, {form}", summarize(spans), beside, peer, scale)
    for name, path in [
        ("One transcript of 5 GB", workloads.long_transcript(folder, samples, 5)),
        ("A line of 200 MB, holding an image", workloads.image_line(folder)),
        ("A transcript with 1 GB of NULs", workloads.log_with_nuls(folder, samples[0])),
        ("One OTLP document of 2 GB", workloads.otlp_document(folder)),
    ]:
        calls, run = summary_of(path)["totals"]["total_events"], alone(summarize(path))
        yield [f"{name}; calls: {calls:,}", f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB", "", "", ""]


def agents(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    transcript = workloads.long_transcript(folder, transcript_samples(), 1)
    for samples in sorted(path for path in corpus("agents").iterdir() if path.is_dir()):
        yield per_byte(samples.name, agent_workloads.one_file(folder, samples), "Claude Code", transcript)
    for name in agent_workloads.PLACES:
        at_home = f"env -i HOME={quoted(agent_workloads.home(folder, corpus('agents') / name).resolve())}"
        ours = f"{at_home} {US} report -q --local"
        ccusage = f"{at_home} {shlex.quote(os.environ['CCUSAGE'])} {name} daily"
        check(json.loads(output_of(f"{ccusage} --offline --json"))["totals"]["outputTokens"] > 0, f"ccusage on {name}")
        yield against(f"{name}, `report --local`", ours, "ccusage", f"{ccusage} --offline 2>/dev/null", rounds=3)


def narrow(folder: Path) -> Table:
    yield ["Question", "Files read", "Time", "Peak", "On all files", "Speedup"]
    spans = quoted(narrow_workloads.hourly_spans(folder, corpus("recorded/strands.json").read_bytes()))
    since_ms, samples = narrow_workloads.LAST_TWO_HOURS_MS, transcript_samples()
    name = "`report --since`, 2 hours of 720 hourly span files (500 MB)"
    questions = [(name, "report", spans, f"--since {since_ms}")]
    for size, least_bytes in [("1 GB", 2_000_000), ("90 MB", 0)]:
        sessions = quoted(narrow_workloads.sessions(folder, samples, least_bytes))
        questions.append((f"`runs --last-session` among 500 sessions ({size})", "runs", sessions, "--last-session"))
    for name, verb, files, option in questions:
        report = json.loads(output_of(f"{US} report -q --format json {option} {files}"))
        session = json.loads(output_of(f"{US} runs -q --format json --top 1 {option} {files}"))["runs"][0]["run"]
        same_filter = option if verb == "report" else f"--where session={session}"
        # Nothing on a pipe is passed over, so this is the answer of reading everything.
        whole = json.loads(output_of(f"cat {files}/* | {US} report -q --format json {same_filter}"))
        check(report["totals"] == whole["totals"] and report["models"] == whole["models"], name)
        result = race(f"{US} {verb} -q {option} {files}", f"{US} {verb} -q {files}")
        times = [f"{result.ours.seconds:.3f} s", f"{result.ours.peak_mb:.0f} MB", f"{result.theirs.seconds:.2f} s"]
        yield [name, str(report["coverage"]["files"]), *times, f"{result.speedup:.1f}x"]


def groups(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    report, hinted = f"{US} report -q", quoted(workloads.trace(folder, "hinted.jsonl"))
    yield against(
        "`--by session,model`, hinted", f"{report} --by session,model {hinted}", "`report`", f"{report} {hinted}"
    )
    unique = quoted(workloads.trace(folder, "sessions.jsonl"))
    yield against("`--by session`, a million", f"{report} --by session {unique}", "`report`", f"{report} {unique}")
    samples = transcript_samples()
    for name, path in [
        ("one transcript", workloads.long_transcript(folder, samples, 1)),
        ("many", workloads.transcripts(folder, samples)),
    ]:
        everything = f"{report} --by session,model --arguments {quoted(path)}"
        yield against(f"`--by session,model --arguments`, 1 GB in {name}", everything, "`summarize`", summarize(path))


def runs(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    transcripts = quoted(workloads.transcripts(folder, transcript_samples()))
    for name, path in [("1 GB of transcripts", transcripts), ("500 MB of chat runs", quoted(chat_lines(folder)))]:
        report = f"{US} report -q {path}"
        yield against(f"`runs`, {name}", f"{US} runs -q {path}", "`report`", report, rounds=5)
        yield against("`report --grep cancel` on the same", f"{report} --grep cancel", "`report`", report, rounds=5)
    sessions, chats = workloads.transcripts(folder, transcript_samples()), quoted(chat_lines(folder))
    report, archive = f"{US} report -q {quoted(sessions)}", folder / "archive.jsonl.zst"
    long = workloads.long_transcript(folder, transcript_samples(), 1)
    yield against("`report`, 1 GB in one transcript", f"{US} report -q {quoted(long)}", "`summarize`", summarize(long))
    yield against("`report`, 1 GB in many", report, "`summarize`", summarize(sessions))
    yield against(
        "`compare --at` on the same", f"{US} compare -q --at 2026-01-01 {quoted(sessions)}", "`report`", report
    )
    split = f"{US} compare -q --split outcome=0,1 {chats}"
    yield against("`compare --split`, 500 MB of chat runs", split, "`report`", f"{US} report -q {chats}")
    archive.unlink(missing_ok=True)
    adding = f"{US} archive -q {quoted(sessions)} -o {quoted(archive)}"
    anew = f"rm -f {quoted(archive)}; {adding}"
    yield against("`archive`, 1 GB of transcripts", anew, "`report`", report, rounds=3)
    yield against("`archive`, adding 1 GB that it has", adding, "`report`", report, rounds=5)
    yield against("`report` on that archive", f"{US} report -q {quoted(archive)}", "on the logs", report, rounds=5)
    calls = quoted(run_workloads.sessions(folder, are_apart=False))
    export = f"{US} calls -q {calls} -o {quoted(folder / 'calls.parquet')}"
    yield against("A million calls to Parquet", export, "`report`", f"{US} report -q {calls}", rounds=5)
    for name, command, workload in [
        ("a million evaluation runs", "runs", run_workloads.evaluation_runs(folder)),
        ("a million calls in one session", "report", run_workloads.sessions(folder, are_apart=False)),
        ("those calls in a million sessions", "report", run_workloads.sessions(folder, are_apart=True)),
        ("those calls in a million sessions", "runs", run_workloads.sessions(folder, are_apart=True)),
        ("3 million spans in 200,000 traces", "report", run_workloads.traces(folder, calls=5)),
    ]:
        check(summary_of(workload)["totals"]["total_events"] == run_workloads.MILLION, workload.name)
        run = alone(f"{US} {command} -q {quoted(workload)}", rounds=1)
        yield [f"`{command}`, {name}", f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB", "", "", ""]


def show(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    samples = transcript_samples()
    long = workloads.long_transcript(folder, samples, 1)
    for name, path, quantile in [
        ("1 GB in 500 sessions", narrow_workloads.sessions(folder, samples, 2_000_000), 0.5),
        ("1 GB in one transcript, its median session", long, 0.5),
        ("The same, its largest", long, 0),
        ("500 MB of real OTLP", real_otlp(folder, "jsonl"), 0.5),
        ("500 MB of chat runs", chat_lines(folder), 0.5),
        ("3 million spans in 200,000 traces", run_workloads.traces(folder, calls=5), 0.5),
    ]:
        listing = f"{US} runs -q {quoted(path)}"
        rows = output_of(f"{listing} --format jsonl --sort calls --top all").splitlines()
        run = json.loads(rows[int(quantile * len(rows))])
        showing = f"{US} show -q {quoted(path)} --run {shlex.quote(run['run'])}"
        shown = json.loads(output_of(f"{showing} --format json"))
        calls = sum(step["kind"] == "call" for step in shown["steps"])
        check(shown["run"] == run and calls == run["calls"], name)
        yield against(f"{name}; calls shown: {calls:,}", showing, "`runs`", listing)


def ledger(folder: Path) -> Table:
    yield ["Work", "Time", "Peak", "Peak at five times the size"]
    archive, added = quoted(folder / "traces.jsonl.zst"), quoted(run_workloads.traces(folder, 5, total_calls=30))
    commands = {
        "`report`": "report -q {spans}",
        "`runs --sort duration_ms`": "runs -q --sort duration_ms {spans}",
        "`archive`": f"archive -q {{spans}} -o {archive}",
        "Adding a file of 30 calls to that archive": f"archive -q {added} -o {archive}",
    }
    cells: dict[str, list[str]] = {name: [] for name in commands}
    for count in [run_workloads.MILLION, 5 * run_workloads.MILLION]:
        spans = quoted(run_workloads.traces(folder, 1, total_calls=count))
        # The first command must not be the one to read the file from the disk.
        output_of(f"rm -f {archive}; cat {spans} >/dev/null")
        for name, command in commands.items():
            run = alone(f"{US} {command.format(spans=spans)}", rounds=1)
            cells[name] = [*(cells[name] or [f"{run.seconds:.1f} s"]), f"{run.peak_mb:.0f} MB"]
        # The added file has 6 traces that the archive knows, and gives each 4 more calls.
        check(summary_of(folder / "traces.jsonl.zst")["totals"]["total_events"] == count + 24, "the archive's calls")
    for name, row in cells.items():
        yield [name, *row]


def bulk(folder: Path) -> Table:
    yield ["Workload", "Time", "Peak", "Beside", "Its time", "Ratio"]
    lines = chat_lines(folder)
    peer = shlex.join([sys.executable, str(Path(__file__).with_name("chat_peer.py"))])
    for name, path in [("JSON Lines", lines), ("Parquet", bulk_workloads.chat_table(lines))]:
        tools = {line.split()[0] for line in output_of(f"{peer} {quoted(path)}").splitlines()}
        check(tools == {tool["tool"] for tool in summary_of(path)["tools"]}, f"DuckDB on {path.name}")
        ours = f"{summarize(path)} --max-errors 0"
        yield against(
            f"500 MB of chat runs, {name}", ours, "DuckDB, with its start", f"{peer} {quoted(path)}", rounds=3
        )
    for name, command in [
        ("`report`, those lines on a pipe", f"cat {quoted(lines)} | {US} report -q"),
        ("Ten times as many", f"cat {' '.join([quoted(lines)] * 10)} | {US} report -q"),
        ("One chat run of 120 MB", f"{US} report -q {quoted(bulk_workloads.long_run(lines))}"),
        ("Parquet with long rows after short ones", f"{US} report -q {quoted(bulk_workloads.uneven_table(folder))}"),
        ("One Inspect sample of 1 GB", f"{US} report -q {quoted(bulk_workloads.inspect_sample(folder))}"),
        ("One ATIF document of 1 GB", f"{US} report -q {quoted(bulk_workloads.atif_document(folder))}"),
    ]:
        run = alone(command)
        yield [name, f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB", "", "", ""]
    spans = real_otlp(folder, "jsonl")
    messages = bulk_workloads.protobuf(spans)
    check(summary_of(spans) == summary_of(messages), "protobuf")
    yield against("OTLP protobuf", summarize(messages), "the same spans as JSON", summarize(spans))
    lean = workloads.trace(folder, "lean.jsonl")
    mapped = f"{summarize(bulk_workloads.renamed(lean))} {bulk_workloads.MAPPING}"
    check(output_of(mapped) == output_of(summarize(lean)), "the mapping")
    yield against("lean, through a flat `--map`", mapped, "our own names", summarize(lean))


def cores(folder: Path) -> Table:
    yield ["Workload", "`summarize`", "`report`"]
    samples = transcript_samples()
    for name, path in [
        ("Claude Code, one file", workloads.long_transcript(folder, samples, 1)),
        ("Claude Code, many files", workloads.transcripts(folder, samples)),
        ("real OTLP, lines", real_otlp(folder, "jsonl")),
        ("real OTLP, document", real_otlp(folder, "json")),
        ("lean, lines", workloads.trace(folder, "lean.jsonl")),
        ("lean, in 10,000 files", workloads.small_files(folder)),
        ("lean, in 32 zstd files", workloads.zstd_files(folder)),
        ("10% failures", workloads.trace(folder, "failing.jsonl")),
        ("hinted", workloads.trace(folder, "hinted.jsonl")),
        ("chat runs, lines", chat_lines(folder)),
        ("chat runs, Parquet", bulk_workloads.chat_table(chat_lines(folder))),
        ("one Inspect sample", bulk_workloads.inspect_sample(folder)),
        ("one ATIF document", bulk_workloads.atif_document(folder)),
    ]:
        yield [name, *(f"{ordered_share(command, path):.1%}" for command in ["summarize", "report"])]


def snapshots(folder: Path) -> Table:
    yield ["Input", "Time", "Peak", "Snapshot"]
    parts = folder / "snapshots"
    parts.mkdir(exist_ok=True)
    snapshot = f"{US} snapshot --max-errors 100"
    with workloads.trace(folder, "lean.jsonl").open("rb") as lines:
        # The trace has 400 different parts, which are used 25 times each.
        for part in range(400):
            events = b"".join(next(lines) for _ in range(10_000))
            stored = subprocess.run(snapshot, shell=True, input=events, stdout=subprocess.PIPE, check=True).stdout
            for copy in range(25):
                workloads.cached(parts / f"{copy:02}-{part:03}.snap", [stored])
    check(summary_of(parts)["totals"]["total_events"] == 100_000_000, "the merged snapshots")
    for name, path in [
        ("lean, 500 MB", workloads.trace(folder, "lean.json")),
        ("lean, 5 GB", workloads.repeated(folder, 10)),
        (f"10,000 snapshots of 10,000 events, {len(stored) / 1e3:.0f} kB each", parts),
    ]:
        run, size = alone(f"{snapshot} {quoted(path)}"), len(output_of(f"{snapshot} {quoted(path)}").encode())
        yield [name, f"{run.seconds:.2f} s", f"{run.peak_mb:.0f} MB", f"{size / 1e3:.0f} kB"]


TABLES: dict[str, Callable[[Path], Table]] = {
    table.__name__: table
    for table in [speed, memory, commands, logs, agents, narrow, groups, runs, show, ledger, bulk, cores, snapshots]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, required=True, help="where the generated traces are kept")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(unknown)}")
    arguments.workloads.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables or TABLES:
        needs_corpus = name in ["logs", "agents", "narrow", "groups", "runs", "show", "bulk", "cores"]
        if needs_corpus and "AGENTTRACE_CORPUS" not in os.environ:
            print(f"\n{name}: left out, since AGENTTRACE_CORPUS is not set")
            continue
        rows = TABLES[name](arguments.workloads)
        header = next(rows)
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
