"""Kill drivers and an executor and race two runs, while a reader checks every version it sees.

python benchmarks/faults.py [KILL_COUNT]
"""

import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.compute as pc

from mlam.datasets.synthetic import generate_dataset
from mlam.settings import load_settings
from mlam.storage.runs import list_runs
from mlam.storage.store import Store
from mlam.storage.table import Table

USER_COUNT = 4000
WRITE_STEP = "Scoring and publishing"


class Reader(threading.Thread):
    """Checks that each version holds one run, with every list as long as that run's K."""

    def __init__(self, table: Table) -> None:
        super().__init__(daemon=True)
        self.table, self.stop_event = table, threading.Event()
        self.checked_versions: set[int] = set()
        self.run_ids: set[str] = set()
        self.faults: list[str] = []

    def run(self) -> None:
        while not self.stop_event.wait(0.3):
            try:
                self.check_new_versions()
            except Exception as error:
                self.faults.append(repr(error))

    def check_new_versions(self) -> None:
        # Version 0 is the empty table.
        for version in set(range(1, self.table.get_version() + 1)) - self.checked_versions:
            rows = self.table.read(version, ["shelf", "rank", "run_id"])
            rank_counts = Counter(rows.filter(pc.field("shelf") == "for_you")["rank"].to_pylist())
            run_ids = rows["run_id"].unique().to_pylist()
            if len(run_ids) != 1 or set(rank_counts.values()) != {USER_COUNT}:
                self.faults.append(f"Version {version} has runs {run_ids} and ranks {rank_counts}.")
            self.checked_versions.add(version)
            self.run_ids.update(run_ids)


def start_command(home: Path, *arguments: str) -> psutil.Popen:
    command = [sys.executable, "-m", "mlam", *arguments, "--home", str(home)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_write_step(job: psutil.Popen) -> float:
    """Return the time at which the job next reports the start or the end of its write."""
    next((line for line in job.stderr if line.startswith(WRITE_STEP)), None)
    return time.perf_counter()


def kill_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_drivers(home: Path, kill_count: int, setup_seconds: float, write_seconds: float) -> None:
    rng = random.Random(0)
    for attempt in range(kill_count):
        job = start_command(home, "score", "--top-k", str(rng.randint(8, 12)))
        # Half of the kills fall in or just after the write, where they can do harm.
        if attempt % 2:
            wait_for_write_step(job)
            time.sleep(rng.uniform(0.3, 1.1) * write_seconds)
        else:
            time.sleep(rng.uniform(0, setup_seconds))
        with suppress(psutil.NoSuchProcess):
            # Killing only the driver leaves its JVM and workers writing for a moment.
            kill_processes([job, *job.children(recursive=True)] if attempt % 4 < 2 else [job])
        job.wait()


def kill_executor(home: Path) -> int:
    """Return the exit code of a run that loses one of its two executors while writing."""
    job = start_command(home, "score", "--set", "spark.master=local-cluster[2,1,1024]")
    wait_for_write_step(job)
    time.sleep(1)
    executor = next(
        process
        for process in job.children(recursive=True)
        if process.name() == "java"
        and "CoarseGrainedExecutorBackend" in " ".join(process.cmdline())
    )
    kill_processes([executor, *executor.children(recursive=True)])
    return job.wait()


def main(kill_count: int, home: Path) -> None:
    store, dataset = Store(load_settings(home)), generate_dataset(USER_COUNT, 300, 80_000)
    store.table("movies").append(dataset.movies)
    store.table("watches").append(dataset.watches)
    start_command(home, "train").wait()
    start_time, job = time.perf_counter(), start_command(home, "score")
    write_start, write_end = wait_for_write_step(job), wait_for_write_step(job)
    if job.wait():
        sys.exit("The first run failed.")
    reader = Reader(store.output(None))
    reader.start()

    kill_drivers(home, kill_count, write_start - start_time, write_end - write_start)
    executor_code = kill_executor(home)
    jobs = [start_command(home, "score", "--top-k", top_k) for top_k in "57"]
    race_codes = sorted(job.wait() for job in jobs)

    reader.stop_event.set()
    reader.join()
    reader.check_new_versions()
    runs = list_runs(store)
    if reader.run_ids != {run["run_id"] for run in runs if run["status"] == "complete"}:
        reader.faults.append("The complete runs in `runs` are not those that the reader saw.")
    print(f"Exit codes: {executor_code} with a killed executor, {race_codes} for two runs at once.")
    print(f"Runs: {dict(Counter(run['status'] for run in runs))}")
    print(f"The reader saw {len(reader.run_ids)} runs and {len(reader.faults)} faults.")
    if reader.faults or executor_code or race_codes not in ([0, 0], [0, 6]):
        sys.exit(f"Failed. {reader.faults[:3]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        main(int(sys.argv[1]) if sys.argv[1:] else 20, Path(directory))
