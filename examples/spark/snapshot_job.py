"""Folds every trace that a glob matches into one agenttrace snapshot, on a Spark cluster.

    spark-submit snapshot_job.py 's3a://traces/2026/*/*.jsonl.zst' year.snap
    agenttrace report year.snap

Files are batched in path order, each batch becomes a snapshot on an executor, and the snapshots are
merged as a tree that keeps that order. A task's only effect is its return value, so a retried task
cannot count twice.
"""

import argparse
import errno
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyspark
from pyspark import RDD, SparkContext, SparkFiles, TaskContext

# The names that agenttrace itself looks for in a folder.
TRACE_NAME = re.compile(
    r"\.(json|jsonl|ndjson|snap|traj|eval|parquet|binpb|pb|bin|zst)(\.(gz|zst|zstd))?$", re.IGNORECASE
)
# Keeps a command line well within the system's limit.
MAX_BATCH_FILES = 500
COPY_BYTES = 1 << 20
# Harbor writes one of these beside the folder `agent` of each trial.
TRIAL_FILES = ("/result.json", "/config.json", "/lock.json")
# These are the files of a trial or of a session's subagents, not all of which are traces.
OF_A_FOLDER = re.compile(r"/(agent|verifier|artifacts|subagents)/|/(result|config|lock)\.json$")


@dataclass(frozen=True)
class File:
    uri: str
    size: int


@dataclass(frozen=True)
class Snapshotter:
    """What an executor needs in order to make and merge snapshots."""

    agenttrace: str
    options: list[str]
    prices: bytes | None
    hadoop_xml: str

    def of_batch(self, batch: list[File]) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            if any(OF_A_FOLDER.search(file.uri) for file in batch):
                return self.of_folders(batch, scratch)
            if all(file.uri.startswith("file:") for file in batch):
                return result_of(self.start([file.uri.removeprefix("file:") for file in batch], scratch))
            return self.of_remote_batch(batch, scratch)

    def of_folders(self, batch: list[File], scratch: str) -> bytes:
        """What a trial's or a session's files mean depends on the files beside them, so their folders are
        laid out again in the scratch folder: with links to local files, and with copies of others."""
        for file in batch:
            Path(scratch, file.uri).parent.mkdir(parents=True, exist_ok=True)
        if all(file.uri.startswith("file:") for file in batch):
            for file in batch:
                Path(scratch, file.uri).symlink_to(file.uri.removeprefix("file:"))
        else:
            with self.start_cat(batch, scratch) as cat:
                assert cat.stdout
                for file in batch:
                    with Path(scratch, file.uri).open("wb") as copy:
                        copy_file(file, cat.stdout, copy)
                check_ended(cat, batch)
        return result_of(self.start([batch[0].uri.partition("/")[0]], scratch))

    def start_cat(self, batch: list[File], scratch: str) -> subprocess.Popen[bytes]:
        Path(scratch, "core-site.xml").write_text(self.hadoop_xml)
        # What Hadoop has to say goes to the executor's log.
        return subprocess.Popen(hadoop_cat([file.uri for file in batch]), cwd=scratch, stdout=subprocess.PIPE)

    def of_remote_batch(self, batch: list[File], scratch: str) -> bytes:
        """A Python worker cannot reach Spark's filesystems, but Hadoop's own `cat` can. Its output is cut at
        the files' sizes into pipes named after them, so no trace is stored and every message has the URI."""
        uris = [file.uri for file in batch]
        for uri in uris:
            Path(scratch, uri).parent.mkdir(parents=True, exist_ok=True)
            os.mkfifo(Path(scratch, uri))
        cat = self.start_cat(batch, scratch)
        fold = self.start(uris, scratch)
        try:
            assert cat.stdout
            # If agenttrace stops reading, its own error says why.
            with suppress(BrokenPipeError):
                for file in batch:
                    with open_pipe(Path(scratch, file.uri), fold) as pipe:
                        copy_file(file, cat.stdout, pipe)
                check_ended(cat, batch)
            return result_of(fold)
        finally:
            for process in [cat, fold]:
                process.kill()
                process.wait()

    def of_snapshots(self, numbered: Iterable[tuple[int, bytes]]) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            for number, snapshot in numbered:
                Path(scratch, f"{number:020}.snap").write_bytes(snapshot)
            return result_of(self.start(["."], scratch))

    def start(self, paths: list[str], scratch: str) -> subprocess.Popen[bytes]:
        task = TaskContext.get()
        threads = int(task.cpus()) if task else 1
        # A binary shipped with --files lies in the executor's working folder.
        binary = os.path.abspath(self.agenttrace) if os.sep in self.agenttrace else self.agenttrace
        command = [binary, "snapshot", "--quiet", f"--threads={max(threads, 1)}", *self.options]
        if self.prices is not None:
            Path(scratch, "prices").write_bytes(self.prices)
            command.append("--prices=prices")
        command += ["--", *paths]
        return subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def result_of(fold: subprocess.Popen[bytes]) -> bytes:
    snapshot, errors = fold.communicate()
    if fold.returncode != 0:
        raise RuntimeError(f"agenttrace exited with {fold.returncode}: {errors.decode(errors='replace')}")
    return snapshot


def check_ended(cat: subprocess.Popen[bytes], batch: list[File]) -> None:
    if cat.stdout and cat.stdout.read(1) or cat.wait() != 0:
        raise OSError(f"a file from {batch[0].uri} to {batch[-1].uri} changed, or could not be read")


def hadoop_cat(uris: list[str]) -> list[str]:
    """It takes its configuration from `core-site.xml` in its working folder."""
    homes = [os.environ.get("SPARK_HOME", ""), os.path.dirname(pyspark.__file__)]
    jars = [f"{home}/jars/*" for home in homes if home] + [f"{SparkFiles.getRootDirectory()}/*"]
    class_path = os.pathsep.join(
        [".", *jars, os.environ.get("SPARK_DIST_CLASSPATH", ""), os.environ.get("CLASSPATH", "")]
    )
    java = os.path.join(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    # The shell takes each argument as a glob.
    literals = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri) for uri in uris]
    return [java, "-cp", class_path, "org.apache.hadoop.fs.FsShell", "-cat", *literals]


def open_pipe(path: Path, reader: subprocess.Popen[bytes]) -> IO[bytes]:
    """A plain `open` would wait forever for a reader that has already failed."""
    while reader.poll() is None:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.001)
        else:
            os.set_blocking(descriptor, True)
            return os.fdopen(descriptor, "wb")
    raise BrokenPipeError


def copy_file(file: File, source: IO[bytes], target: IO[bytes]) -> None:
    left = file.size
    while left > 0:
        piece = source.read(min(left, COPY_BYTES))
        if not piece:
            raise OSError(f"cannot read all of {file.uri}; the executor's log has the cause")
        target.write(piece)
        left -= len(piece)


def list_files(spark: SparkContext, glob: str) -> list[File]:
    """The files that match, and the traces in the folders that match, in path order."""
    jvm: Any = spark._jvm
    pattern = jvm.org.apache.hadoop.fs.Path(glob)
    filesystem = pattern.getFileSystem(spark._jsc.hadoopConfiguration())
    files = set()
    for match in filesystem.globStatus(pattern) or []:
        if match.isFile():
            files.add(File(match.getPath().toString(), match.getLen()))
            continue
        found = filesystem.listFiles(match.getPath(), True)
        while found.hasNext():
            status = found.next()
            if TRACE_NAME.search(uri := status.getPath().toString()) and "/tool-results/" not in uri:
                files.add(File(uri, status.getLen()))
    return sorted(files, key=lambda file: file.uri)


def hadoop_xml(spark: SparkContext) -> str:
    jvm: Any = spark._jvm
    text = jvm.java.io.StringWriter()
    spark._jsc.hadoopConfiguration().writeXml(text)
    return str(text.toString())


def run_of(uri: str, trials: set[str]) -> str:
    """Returns what the files of one Harbor trial, or of one session and its subagents, have in common."""
    folder = uri
    while "/" in folder:
        folder = folder.rpartition("/")[0]
        if folder in trials:
            return folder
    return TRACE_NAME.sub("", uri.partition("/subagents/")[0])


def batches(files: list[File], batch_bytes: int) -> Iterator[list[File]]:
    """A run that is split between two snapshots would count twice, so a batch ends only between runs."""
    trials = {file.uri.rpartition("/agent/")[0] for file in files if "/agent/" in file.uri}
    trials &= {file.uri.rpartition("/")[0] for file in files if file.uri.endswith(TRIAL_FILES)}
    runs: dict[str, list[File]] = {}
    for file in files:
        runs.setdefault(run_of(file.uri, trials), []).append(file)
    batch: list[File] = []
    size = 0
    for run in runs.values():
        run_size = sum(file.size for file in run)
        if batch and (size + run_size > batch_bytes or len(batch) + len(run) > MAX_BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch += run
        size += run_size
    yield batch


def merge_neighbours(level: RDD[tuple[int, bytes]], snapshotter: Snapshotter, fan_in: int) -> RDD[tuple[int, bytes]]:
    """One level of the tree. Spark's own treeReduce would not keep the order."""
    groups = -(-level.getNumPartitions() // fan_in)
    grouped = level.keyBy(lambda part: part[0] // fan_in).groupByKey(groups, lambda group: group)
    return grouped.mapValues(snapshotter.of_snapshots)


def run(spark: SparkContext, arguments: argparse.Namespace) -> bytes:
    files = list_files(spark, arguments.glob)
    if not files:
        raise SystemExit(f"no file matches {arguments.glob}")
    options = [f"--max-errors={arguments.max_errors}"] + ["--lenient"] * arguments.lenient
    if arguments.by:
        options += [f"--by={','.join(arguments.by)}", f"--timezone={arguments.timezone}"]
    options += [f"--map={pair}" for pair in arguments.map] + [f"--from={arguments.format}"] * bool(arguments.format)
    prices = arguments.prices.read_bytes() if arguments.prices else None
    snapshotter = Snapshotter(arguments.agenttrace, options, prices, hadoop_xml(spark))
    numbered = list(enumerate(batches(files, arguments.batch_bytes)))
    level = spark.parallelize(numbered, len(numbered)).mapValues(snapshotter.of_batch)
    while level.getNumPartitions() > 1:
        level = merge_neighbours(level, snapshotter, arguments.fan_in)
    [(_, snapshot)] = level.collect()
    return snapshot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("glob", help="files or folders, on any filesystem that Spark reads")
    parser.add_argument("output", help="where to write the snapshot, on any filesystem that Spark writes")
    parser.add_argument("--agenttrace", default="agenttrace", help="the binary, as the executors find it")
    parser.add_argument("--max-errors", type=int, default=100, help="failures to keep (default: %(default)s)")
    parser.add_argument("--lenient", action="store_true", help="repair or skip invalid events")
    parser.add_argument("--by", action="append", metavar="KEY[,KEY]", help="keep groups by these keys")
    parser.add_argument("--timezone", default="UTC", help="the zone of the key day (default: %(default)s)")
    parser.add_argument("--from", dest="format", metavar="FORMAT", help="read every file as this format")
    parser.add_argument("--map", action="append", default=[], metavar="FIELD=PATH", help="read your own records")
    parser.add_argument("--prices", type=Path, help="a table of prices on the driver, in place of the list prices")
    parser.add_argument("--batch-bytes", type=int, default=8 << 30, help="bytes for one task (default: 8 GiB)")
    parser.add_argument("--fan-in", type=int, default=100, help="snapshots in one merge (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.fan_in < 2:
        parser.error("--fan-in must be at least 2")

    with SparkContext(appName="agenttrace snapshot") as spark:
        snapshot = run(spark, arguments)
        jvm: Any = spark._jvm
        output = jvm.org.apache.hadoop.fs.Path(arguments.output)
        filesystem = output.getFileSystem(spark._jsc.hadoopConfiguration())
        # A snapshot has its own checksum, and needs no .crc file beside it.
        filesystem.setWriteChecksum(False)
        stream = filesystem.create(output)
        stream.write(snapshot)
        stream.close()


if __name__ == "__main__":
    main()
