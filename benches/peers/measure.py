"""Times whole processes against each other on a noisy machine."""

import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 11


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Race:
    ours: Run
    theirs: Run
    speedup: float


def output_of(command: str) -> str:
    return subprocess.run(["bash", "-c", command], check=True, stdout=subprocess.PIPE, text=True).stdout


def run(command: str) -> Run:
    """The peak is that of the largest process. GNU time measures it, since a child of Python inherits Python's."""
    with tempfile.NamedTemporaryFile() as peak:
        timed = ["time", "--format=%M", f"--output={peak.name}", "bash", "-o", "pipefail", "-c", command]
        start = time.perf_counter()
        subprocess.run(timed, check=True, stdout=subprocess.DEVNULL)
        return Run(time.perf_counter() - start, int(Path(peak.name).read_text()) * 1024 / 1e6)


def typical(runs: list[Run]) -> Run:
    return Run(statistics.median(run.seconds for run in runs), max(run.peak_mb for run in runs))


def alone(command: str, rounds: int = 3) -> Run:
    return typical([run(command) for _ in range(rounds)])


def race(ours: str, theirs: str, rounds: int = ROUNDS) -> Race:
    """The two alternate, and the speedup is the median of the pairs' ratios, so a slow spell hits both."""
    pairs = [(run(ours), run(theirs)) for _ in range(rounds)]
    speedup = statistics.median(their.seconds / our.seconds for our, their in pairs)
    return Race(typical([our for our, _ in pairs]), typical([their for _, their in pairs]), speedup)


def ordered_share(command: str, path: Path, rounds: int = 3) -> float:
    """The share of a run's CPU time that only its ordered thread can do."""
    bench = ["cargo", "bench", "--quiet", "--locked", "--bench", "ordered_share"]
    return statistics.median(float(subprocess.check_output([*bench, "--", command, path])) for _ in range(rounds))
