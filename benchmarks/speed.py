"""Times whole processes one after another, with their CPU time and peak memory.

python benchmarks/speed.py DIRECTORY --users 200000 --movies 20000 --watches 10000000
python benchmarks/speed.py DIRECTORY --files MOVIES WATCHES --small --jobs night als train als-fit
python benchmarks/speed.py DIRECTORY --users 1000000 --movies 100000 --watches 50000000 --jobs night

Jobs:
  night        mlam score, on a watches table with deletion vectors
  local        mlam score, on the table that mlam ingest wrote
  extras       night with --similar-movies --audiences
  impressions  night with ten impressions for each user
  als          the ALS job: the top 100, less seen movies, ten rows each to a Delta table
  spark        MLAMModel.load, and recommendForAllUsers(10) with reasons to the noop sink
  als-bare     ALSModel.load, and recommendForAllUsers(10) to the noop sink
  train        mlam train
  als-fit      ALS.fit at three settings

Each ALS job runs at every block size in the first round, and only at its best one after that.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

type Command = list[object]

ALS_JOB, MLAM_JOB = (Path(__file__).parent / f"{name}_job.py" for name in ("als", "mlam"))
DEFAULT_JOBS = ["night", "als", "spark", "als-bare", "extras", "impressions"]


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float  # resident, summed over the process tree
    worker_gigabytes: float  # of the largest Python worker


def measure_command(command: Command) -> Measurement:
    # ALS runs one task per core, so a multithreaded BLAS would oversubscribe them.
    threads = {"OPENBLAS_NUM_THREADS": "1"} if command[0] == ALS_JOB else {}
    start_time, peak_bytes, worker_bytes, cpu_seconds = time.perf_counter(), 0, 0, {}
    process = psutil.Popen(
        [sys.executable, *map(str, command)], env=os.environ | threads, stdout=sys.stderr
    )
    while True:
        total_bytes = 0
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):  # the process has exited, and may be a zombie
                cpu_seconds[member.pid] = sum(member.cpu_times()[:2])
                resident_bytes = member.memory_info().rss
                total_bytes += resident_bytes
                if "pyspark.worker" in member.cmdline():
                    worker_bytes = max(worker_bytes, resident_bytes)
        peak_bytes = max(peak_bytes, total_bytes)
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise subprocess.CalledProcessError(process.returncode, str(command))
            seconds = time.perf_counter() - start_time
            return Measurement(
                seconds, sum(cpu_seconds.values()), peak_bytes / 1e9, worker_bytes / 1e9
            )


def compare_jobs(jobs: dict[str, dict[str, Command]], repeat_count: int) -> None:
    """Print each job's median. `jobs` maps a job to its variants, of which the fastest repeats."""
    results: dict[str, list[Measurement]] = {}
    for _ in range(repeat_count):
        for job, variants in jobs.items():
            for label, command in variants.items():
                results.setdefault(label, []).append(measure_command(command))
                print(f"{label}: {results[label][-1]}", file=sys.stderr, flush=True)
            best_label = min(variants, key=lambda label: results[label][0].seconds)
            jobs[job] = {best_label: variants[best_label]}
    reference = None
    for label, measurements in results.items():
        times, cpu_times, peaks, worker_peaks = zip(*measurements, strict=True)
        seconds = statistics.median(times)
        reference = reference or seconds
        print(
            f"| {label} | {seconds:.1f} ({min(times):.1f} to {max(times):.1f}) "
            f"| {seconds / reference:.2f} | {statistics.median(cpu_times):.0f} "
            f"| {max(peaks):.1f} | {max(worker_peaks):.2f} |",
            flush=True,
        )


def build_mlam_command(directory: Path, *arguments: object) -> Command:
    return ["-m", "mlam", *arguments, "--home", directory / "home"]


def build_jobs(directory: Path, options: argparse.Namespace) -> dict[str, dict[str, Command]]:
    score = build_mlam_command(directory, "score")
    night = [*score, "--set", f"tables.watches={directory}/own/watches"]
    jvms = ["large", "small"] if options.small else ["large"]

    def build_als_variants(label: str, job: str) -> dict[str, Command]:
        return {
            f"{label}, blocks of {size}, {jvm} JVM": [ALS_JOB, job, directory, size, jvm]
            for jvm in jvms
            for size in options.blocks
        }

    return {
        "night": {"mlam score, deletion vectors": night},
        "local": {"mlam score, ingested table": score},
        "extras": {"mlam score, both extra tables": [*night, "--similar-movies", "--audiences"]},
        "impressions": {
            "mlam score, impressions": [
                *night,
                "--set",
                f"tables.impressions={directory}/own/impressions",
            ]
        },
        "als": build_als_variants("ALS job", "night"),
        "spark": {
            f"MLAMModel.recommendForAllUsers(10), {jvm} JVM": [MLAM_JOB, "bare", directory, jvm]
            for jvm in jvms
        },
        "als-bare": build_als_variants("ALSModel.recommendForAllUsers(10)", "bare"),
        "train": {
            "mlam train": build_mlam_command(directory, "train", "--set", "train.promote=false")
        },
        "als-fit": {"ALS at three settings": [ALS_JOB, "fit", directory]},
    }


def prepare_directory(directory: Path, options: argparse.Namespace) -> None:
    """Run each step whose output is missing and that a selected job needs."""
    movies, watches = options.files or (directory / "movies.parquet", directory / "watches.parquet")
    if not watches.exists():
        counts = options.users, options.movies, options.watches
        measure_command([MLAM_JOB, "generate", directory, *counts])
    for output, arguments in (
        ("tables/watches", ["ingest", "--movies", movies, "--watches", watches]),
        ("mlflow.db", ["train"]),
        ("tables/recommendations", ["score"]),
    ):
        if not (directory / "home" / output).exists():
            command = build_mlam_command(directory, *arguments)
            compare_jobs({"": {f"mlam {arguments[0]}, first run": command}}, 1)
    for output, job_names, command in (
        ("own/impressions", {"night", "extras", "impressions"}, [MLAM_JOB, "tables", directory]),
        ("spark-model", {"spark"}, [MLAM_JOB, "model", directory]),
        ("als/model", {"als", "als-bare", "als-fit"}, [ALS_JOB, "prepare", directory]),
    ):
        if job_names & set(options.jobs) and not (directory / output).exists():
            measure_command(command)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("directory", type=Path, help="for the data; its contents are reused")
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--movies", type=int, default=20_000)
    parser.add_argument("--watches", type=int, default=10_000_000)
    parser.add_argument("--files", type=Path, nargs=2, help="real data, with a number in each id")
    parser.add_argument("--jobs", nargs="*", default=DEFAULT_JOBS)
    parser.add_argument("--blocks", type=int, nargs="+", default=[4096, 20_000], help="for ALS")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="also try the quick-start JVM")
    options = parser.parse_args()
    directory = options.directory.resolve()
    jobs = build_jobs(directory, options)
    if unknown_names := set(options.jobs) - jobs.keys():
        parser.error(f"--jobs has {min(unknown_names)}, expected any of: {', '.join(jobs)}")
    directory.mkdir(parents=True, exist_ok=True)
    print("| Job | Seconds | Against the first | CPU seconds | Peak GB | Worker GB |")
    print("|---|---|---|---|---|---|", flush=True)
    prepare_directory(directory, options)
    compare_jobs({name: jobs[name] for name in options.jobs}, options.repeats)


if __name__ == "__main__":
    main()
