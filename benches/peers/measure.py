"""Times whole processes against each other on a noisy machine."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 11
TO_NOWHERE = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)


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


def ordered_share(arguments: list[str]) -> float:
    """An upper bound on the share of a run's CPU time that only its ordered thread can do. It needs Linux.

    That is the first thread, which also takes jobs whenever it would otherwise wait. So each core gets a
    worker, and the first thread the lowest priority: it then runs when the workers have nothing left.
    """
    threads = len(os.sched_getaffinity(0)) + 1
    pid = os.posix_spawn(arguments[0], [*arguments, f"--threads={threads}"], os.environ, file_actions=[TO_NOWHERE])
    tasks = Path(f"/proc/{pid}/task")
    # A new thread inherits the priority, so all must have begun.
    while len(os.listdir(tasks)) < threads and not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        time.sleep(0.0005)
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
    # Until the process is reaped, the kernel keeps the figures of its first thread.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    first_ns = int((tasks / str(pid) / "schedstat").read_text().split()[0])
    _, status, usage = os.wait4(pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, arguments)
    return first_ns / 1e9 / (usage.ru_utime + usage.ru_stime)
