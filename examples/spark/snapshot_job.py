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


@dataclass(frozen=True)
class File:
    uri: str
    size: int


@dataclass(frozen=True)
class Snapshotter:
    """What an executor needs in order to make and merge snapshots."""

    agenttrace: str
    options: list[str]
    hadoop_xml: str

    def of_batch(self, batch: list[File]) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            if all(file.uri.startswith("file:") for file in batch):
                return result_of(self.start([file.uri.removeprefix("file:") for file in batch], scratch))
            return self.of_remote_batch(batch, scratch)

    def of_remote_batch(self, batch: list[File], scratch: str) -> bytes:
        """A Python worker cannot reach Spark's filesystems, but Hadoop's own `cat` can. Its output is cut at
        the files' sizes into pipes named after them, so no trace is stored and every message has the URI."""
        uris = [file.uri for file in batch]
        for uri in uris:
            Path(scratch, uri).parent.mkdir(parents=True, exist_ok=True)
            os.mkfifo(Path(scratch, uri))
        Path(scratch, "core-site.xml").write_text(self.hadoop_xml)
        # What Hadoop has to say goes to the executor's log.
        cat = subprocess.Popen(hadoop_cat(uris), cwd=scratch, stdout=subprocess.PIPE)
        fold = self.start(uris, scratch)
        try:
            assert cat.stdout
            # If agenttrace stops reading, its own error says why.
            with suppress(BrokenPipeError):
                for file in batch:
                    with open_pipe(Path(scratch, file.uri), fold) as pipe:
                        copy_file(file, cat.stdout, pipe)
                if cat.stdout.read(1) or cat.wait() != 0:
                    raise OSError(f"a file from {uris[0]} to {uris[-1]} changed, or could not be read")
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
        command = [binary, "snapshot", "--quiet", f"--threads={max(threads, 1)}", *self.options, "--", *paths]
        return subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def result_of(fold: subprocess.Popen[bytes]) -> bytes:
    snapshot, errors = fold.communicate()
    if fold.returncode != 0:
        raise RuntimeError(f"agenttrace exited with {fold.returncode}: {errors.decode(errors='replace')}")
    return snapshot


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


def batches(files: list[File], batch_bytes: int) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in files:
        if batch and (size + file.size > batch_bytes or len(batch) == MAX_BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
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
    snapshotter = Snapshotter(arguments.agenttrace, options, hadoop_xml(spark))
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
