"""Many files, of which a narrow question needs only the last few."""

import datetime
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from workloads import TARGET_BYTES, cached, with_fresh_ids

HOURS = 30 * 24
HOUR_NS = 3600 * 10**9
START_NS = 1_767_225_600 * 10**9
LAST_TWO_HOURS_MS = (START_NS + (HOURS - 2) * HOUR_NS) // 10**6
SESSIONS = 500


def hourly_spans(folder: Path, sample: bytes) -> Path:
    """A month of a Collector's files. Each has copies of one trace, and was last modified when its hour ended."""
    root, line = folder / "hourly-spans", json.dumps(json.loads(sample)).encode() + b"\n"
    root.mkdir(exist_ok=True)
    pieces = re.split(rb'(?<=UnixNano": ")(\d+)', line)
    first_ns, per_hour = min(map(int, pieces[1::2])), TARGET_BYTES // HOURS // len(line)

    def traces(hour: int) -> Iterator[bytes]:
        for number in range(hour * per_hour, (hour + 1) * per_hour):
            shift_ns = START_NS + number * HOUR_NS // per_hour - first_ns
            moved = (b"%d" % (int(piece) + shift_ns) if index % 2 else piece for index, piece in enumerate(pieces))
            yield re.sub(rb'"traceId": ".{8}', b'"traceId": "%08x' % number, b"".join(moved))

    for hour in range(HOURS):
        end_ns = START_NS + (hour + 1) * HOUR_NS
        os.utime(cached(root / f"{hour:03}.jsonl", traces(hour)), ns=(end_ns, end_ns))
    return root


def sessions(folder: Path, samples: list[bytes], least_bytes: int) -> Path:
    """A session of Claude Code for each day. It repeats one sample until it has `least_bytes`."""
    root = folder / f"sessions-of-{least_bytes}"
    root.mkdir(exist_ok=True)

    def copies(number: int, day: datetime.date) -> Iterator[bytes]:
        sample = samples[number % len(samples)]
        sample = re.sub(rb'("(?:session|agent)Id": ?").{6}', b"\\g<1>%06x" % number, sample)
        sample = re.sub(rb'("timestamp": ?")\d{4}-\d\d-\d\d', b"\\g<1>" + day.isoformat().encode(), sample)
        for copy in range(1 + least_bytes // len(sample)):
            yield with_fresh_ids(sample, copy * SESSIONS + number)

    for number in range(SESSIONS):
        end_ns = START_NS + (number + 1) * 24 * HOUR_NS
        day = datetime.date(2026, 1, 1) + datetime.timedelta(days=number)
        os.utime(cached(root / f"{number:03}.jsonl", copies(number, day)), ns=(end_ns, end_ns))
    return root
