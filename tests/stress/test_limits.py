"""The release binary under `ulimit -v`: a right answer or a clear refusal, never a crash or a hang."""

import gzip
import json
import os
import subprocess
import tempfile
import unittest

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# Only so that a hang fails the test. Speed is the benchmark's business.
TIME_LIMIT_SECONDS = 120


def event(members=b"", tool=b"a"):
    return b'{"tool":"%s","started_at_ms":0,"duration_ms":1,"status":"error"%s}\n' % (tool, members)


def summarize(pieces, cap_mib):
    """The exit status, and the totals or the error."""
    script = f'ulimit -v {cap_mib * KIB}; set -o pipefail; "$AGENTTRACE" summarize -q --threads 2 | tail -n 12'
    with tempfile.TemporaryFile() as trace:
        trace.writelines(pieces)
        trace.flush()
        os.lseek(trace.fileno(), 0, os.SEEK_SET)
        done = subprocess.run(["bash", "-c", script], stdin=trace, capture_output=True, timeout=TIME_LIMIT_SECONDS)
    if not done.stdout:
        return done.returncode, done.stderr.decode()
    return done.returncode, json.loads(b"{" + done.stdout[done.stdout.index(b'"totals"') :])["totals"]


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


class Limits(unittest.TestCase):
    def assert_read(self, pieces, events, cap_mib=256):
        status, totals = summarize(pieces, cap_mib)
        self.assertEqual(status, 0, totals)
        self.assertEqual(totals["total_events"], events)

    def assert_refused(self, pieces, cause, cap_mib=256):
        status, error = summarize(pieces, cap_mib)
        self.assertEqual(status, 1, error)
        self.assertIn(cause, error)

    def test_one_event(self):
        for limit, cause, make in [
            (64 * KIB, "64 KiB", lambda size: event(tool=b"x" * size)),
            (64 * KIB, "64 KiB", lambda size: event(b',"%s":0' % (b"x" * size))),
            (64 * KIB, "64 KiB", lambda size: event(b',"input_tokens":1.' + b"0" * (size - 2))),
            (16 * MIB, "16 MiB", lambda size: event(b',"error":"%s"' % (b"x" * size))),
            (1000, "1000 levels", lambda size: event(b',"x":' + b"[" * (size - 1) + b"]" * (size - 1))),
            (2**63 - 1, "2^63 - 1", lambda size: event(b',"input_tokens":%d' % size)),
        ]:
            with self.subTest(cause):
                self.assert_read([event(), make(limit)], 2)
                self.assert_refused([event(), make(limit + 1)], cause)

    def test_a_total(self):
        tokens = [event(b',"input_tokens":%d' % count) for count in [2**63 - 1, 2**63 - 1, 1, 1]]
        self.assert_read(tokens[:3], 3)
        self.assert_refused(tokens, "2^64 - 1")

    def test_distinct_tools(self):
        for limit, width, cause in [(5_000_000, 7, "5 million"), (GIB // (64 * KIB), 64 * KIB, "1 GiB")]:

            def tools(count, width=width):
                return (event(tool=(b"%d" % number).zfill(width)) for number in range(count))

            self.assert_read(tools(limit), limit, cap_mib=1536)
            self.assert_refused(tools(limit + 1), cause, cap_mib=1536)

    def test_input_that_invites_rereading(self):
        self.assert_refused([b'{"trace":x\n' * 350_000], "invalid JSON")
        self.assert_refused([b'{"a":[\n' * 600_000], "1000 levels")
        result = b'{"type":"tool_result","content":"%s"}' % (rb"\uFdD0" * 160_000)
        record = b'{"parentUuid":null,"sessionId":"s","type":"user","message":{"content":[%s]}}\n' % result
        self.assert_refused([record] * 20, "no tool call")

    def test_a_long_run(self):
        turn = b'{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"a"}}]},'
        exchange = turn + b'{"role":"tool","tool_call_id":"c","content":"Error: %s"}' % (b"x" * 10_000)
        self.assert_read([b'{"messages":[', *[exchange + b","] * 30_000, exchange, b"]}"], 30_001)

        # Messages in one string are held whole, and so have a limit. Past it, only their run is lost.
        short, quoted = b'{"task_id":1,"messages":[%s]}\n' % exchange, json.dumps(exchange.decode())[1:-1].encode()
        within = 256 * MIB // (len(quoted) + 1) - 1
        for count, events in [(within, within + 3), (within + 2, 2)]:
            pieces = [short, b'{"messages":"[', *[quoted + b","] * count, quoted, b']"}\n', short]
            # The cap is on addresses, of which the allocator reserves 1 GiB at once. About 700 MB are used.
            self.assert_read(pieces, events, cap_mib=2048)

    def test_bombs(self):
        claude_code = b'{"parentUuid":null,"sessionId":"s","x":'
        for compress in [gzip.compress, zstd]:

            def bomb(opening, filling, closing=b"", compress=compress):
                """1 GiB of `filling`, from about a megabyte."""
                return [compress(opening), compress(filling * (16 * MIB // len(filling))) * 64, compress(closing)]

            self.assert_read(bomb(event(), b" ", event()), 2)
            self.assert_read(bomb(event()[:-2] + b',"x":"', b"x", b'"}'), 1)
            self.assert_refused(bomb(event() + b'{"error":"', b"x"), "16 MiB")
            self.assert_refused(bomb(b'{"events":[{"x":', b"["), "1000 levels")
            self.assert_refused(bomb(b"", b"\0"), "NUL")
            self.assert_refused(bomb(claude_code + b'"', b"x", b'"}'), "no tool call")
            self.assert_refused(bomb(claude_code, b"[1,"), "no tool call")
            self.assert_refused(bomb(b'{"agenttrace_snapshot":1,"x":"', b"x"), "corrupted", cap_mib=512)
