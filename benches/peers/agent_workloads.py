"""Other coding agents' logs, as copies of samples with fresh ids."""

import re
from collections.abc import Iterator
from pathlib import Path

from workloads import TARGET_BYTES, cached

ID = re.compile(rb'("(?:id|uuid|\w+(?:Id|ID|_id))": ?")(?=[^"]{4})')
FILE_BYTES = 100_000
# Where each agent keeps a session, below a home folder.
PLACES = {
    "pi": ".pi/agent/sessions/p/{}.jsonl",
    "copilot": ".copilot/session-state/{}/events.jsonl",
    "gemini": ".gemini/tmp/p/chats/session-{}.jsonl",
    "qwen": ".qwen/projects/p/chats/{}.jsonl",
}


def copies(samples: Path) -> Iterator[bytes]:
    pieces = [ID.sub(b"\\1\0", path.read_bytes()).split(b"\0") for path in sorted(samples.glob("*.jsonl"))]
    copy = written = 0
    while written < TARGET_BYTES:
        text = (b"%xz" % copy).join(pieces[copy % len(pieces)])
        copy, written = copy + 1, written + len(text)
        yield text


def one_file(folder: Path, samples: Path) -> Path:
    return cached(folder / f"{samples.name}.jsonl", copies(samples))


def home(folder: Path, samples: Path) -> Path:
    root, text = folder / f"home-{samples.name}", b""
    for number, copy in enumerate(copies(samples)):
        text += copy
        if len(text) >= FILE_BYTES or samples.name != "qwen":
            path = root / PLACES[samples.name].format(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            cached(path, [text])
            text = b""
    return root
