"""Times each command, job and notebook call on a home that has been trained and scored.

python benchmarks/commands.py HOME [--only explain sql mlam.load] [--repeats 3]

It changes HOME: it ingests a watch, publishes runs, rolls one back and forgets a user.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mlam

ROOT, BIN_DIRECTORY = Path(__file__).parents[1], Path(sys.executable).parent
# A second call would undo another run, or find nothing to do.
UNREPEATABLE = ("ingest", "rollback", "forget")


def run_process(*arguments: object) -> None:
    # spark-submit finds Spark through the python3 on the PATH.
    environment = os.environ | {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True, env=environment)


def measure_seconds(call: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def build_calls(home: str, temporary_directory: Path) -> dict[str, Callable[[], object]]:
    recommender = mlam.load(home)
    movie_id = recommender.movies.sort_values("watchers").movie_id.iloc[-1]
    user_id = recommender.audience(movie_id, 1).user_id[0]
    story = next(iter(recommender.movies.story.dropna()), "A pilot lands.")
    watches_path, page_path = temporary_directory / "watch.csv", temporary_directory / "why.html"
    watches_path.write_text(f"user_id,movie_id\nnewcomer,{movie_id}\n")
    commands: dict[str, list[object]] = {
        "explain": ["explain", "--user", user_id, "--movie", movie_id, "--html", page_path],
        "sql": ["sql", f"SELECT title, reason FROM for_you WHERE user_id = '{user_id}'"],
        "runs": ["runs"],
        "ingest": ["ingest", "--watches", watches_path],
        "score": ["score"],
        "score-extras": ["score", "--similar-movies", "--audiences"],
        "rollback": ["rollback"],
        "forget": ["forget", "newcomer", "--yes"],
    }
    submit = BIN_DIRECTORY / "spark-submit", "--properties-file", ROOT / "conf/spark.conf"
    return {
        # A new process, so that the time includes the imports.
        "mlam.load": partial(
            run_process, sys.executable, "-c", f"import mlam; mlam.load({home!r})"
        ),
        ".recommend": partial(recommender.recommend, user_id),
        ".explain": partial(recommender.explain, user_id, movie_id),
        ".similar": partial(recommender.similar, movie_id),
        ".audience": partial(recommender.audience, movie_id),
        ".draft": partial(recommender.draft, story=story),
        "help": partial(run_process, BIN_DIRECTORY / "mlam", "--help"),
        **{
            name: partial(run_process, BIN_DIRECTORY / "mlam", *arguments, "--home", home)
            for name, arguments in commands.items()
        },
        "spark-submit": partial(run_process, *submit, ROOT / "jobs/score.py", "--home", home),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("home")
    parser.add_argument("--only", nargs="+", help="names from the first column")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        calls = build_calls(options.home, Path(directory))
        if unknown_names := set(options.only or ()) - calls.keys():
            parser.error(f"--only has {min(unknown_names)}, expected any of: {', '.join(calls)}")
        print("| Call | Seconds |\n|---|---|")
        for name in options.only or calls:
            repeat_count = 1 if name in UNREPEATABLE else options.repeats
            seconds = statistics.median(measure_seconds(calls[name]) for _ in range(repeat_count))
            print(f"| `{name}` | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main()
