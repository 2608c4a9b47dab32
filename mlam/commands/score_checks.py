"""The run-wide checks of `mlam score`. They precede the write, so no rows need staging."""

import math
from collections import Counter

from mlam.distributed.scoring import DistributedRanker
from mlam.errors import CheckError
from mlam.storage.runs import Row, Run

MIN_SAMPLE_SIZE = 500
SAMPLE_SHARE = 0.01
SAMPLE_GROWTH = 10
# Shorter lists hold fewer movies, and sound models differ severalfold in how many they use.
DISTINCT_MOVIE_TOLERANCE = 5
LIST_COUNTS = (
    *("users_requested", "users_served", "users_skipped", "fallback_users", "short_lists"),
    *("rows", "distinct_movies"),
)


def check_lists(
    ranker: DistributedRanker, run: Run, last_run: Row | None, min_share: float
) -> None:
    """Raise CheckError if the run would have no rows, or far fewer users or movies than `last_run`.

    A sample of the users can accept a run. Only the counts of all users refuse one.
    """
    user_count = ranker.partitions.summary.counters["users_requested"]
    sample_size = max(MIN_SAMPLE_SIZE, int(SAMPLE_SHARE * user_count))
    while True:
        counters = ranker.count_lists(sample_size)
        if not (problem := find_problem(counters, user_count, last_run, min_share)):
            return
        if sample_size >= user_count:
            run.record(**{name: counters[name] for name in LIST_COUNTS})
            raise CheckError(problem)
        sample_size *= SAMPLE_GROWTH


def find_problem(
    counters: Counter[str], user_count: int, last_run: Row | None, min_share: float
) -> str | None:
    """Return the check that `counters`, of a sample of `user_count` users, cannot show to pass."""
    sample_size = counters["users_requested"]
    if last_run:
        row_count = counters["rows"] * user_count / max(sample_size, 1)
        movie_share = min(1, row_count / max(last_run["rows"], 1)) / DISTINCT_MOVIE_TOLERANCE
        served_count, personal_count = (
            _estimate_lower_bound(count, sample_size, user_count)
            for count in (counters["users_served"], _count_personal_lists(counters))
        )
        for label, actual, previous, share in (
            ("users", served_count, last_run["users_served"], 1),
            ("users with personal lists", personal_count, _count_personal_lists(last_run), 1),
            (
                "different movies",
                counters["distinct_movies"],
                last_run["distinct_movies"],
                movie_share,
            ),
        ):
            if actual < min_share * previous * share:
                return (
                    f"This run has {actual:,} {label}, against {previous:,} on "
                    f"{last_run['run_date']}, so nothing was published. If the decrease is "
                    "expected, run with --set publish.min_share=0."
                )
    return None if counters["rows"] else "The run produced no rows, so nothing was published."


def _count_personal_lists(counts: Row) -> int:
    return int(counts["users_served"] - counts["fallback_users"])


def _estimate_lower_bound(count: int, sample_size: int, user_count: int) -> int:
    """Scale a sample's count to all users. By Hoeffding's bound it is too high once in 10^7."""
    if sample_size in (0, user_count):
        return count
    margin = math.sqrt(math.log(1e7) / 2 / sample_size)
    return max(count, int((count / sample_size - margin) * user_count))
