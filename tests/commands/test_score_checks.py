import datetime as dt
from collections import Counter
from types import SimpleNamespace

import pytest

from mlam.commands.score_checks import check_lists, find_problem
from mlam.errors import CheckError

LAST_RUN = {
    "run_date": dt.date(2024, 1, 1),
    "users_served": 100_000,
    "fallback_users": 0,
    "rows": 1_000_000,
    "distinct_movies": 5_000,
}


def build_counters(user_count, served_share=1.0, personal_share=1.0, distinct_movies=2_000):
    served_count = int(user_count * served_share)
    return Counter(
        users_requested=user_count,
        users_served=served_count,
        fallback_users=int(served_count * (1 - personal_share)),
        rows=10 * served_count,
        distinct_movies=distinct_movies,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"served_share": 0.49}, "49,000 users, against 100,000"),
        ({"personal_share": 0.25}, "25,000 users with personal lists"),
        ({"distinct_movies": 499}, "499 different movies, against 5,000"),
    ],
)
def test_find_problem_names_the_count_that_fell(change, message):
    assert message in find_problem(build_counters(100_000, **change), 100_000, LAST_RUN, 0.5)


def test_first_run_needs_only_rows():
    assert find_problem(build_counters(3, distinct_movies=1), 3, None, 0.5) is None
    assert "no rows" in find_problem(build_counters(3, served_share=0), 3, None, 0.5)


@pytest.mark.parametrize(
    ("served_share", "expected_sizes", "is_refused"),
    [(1, [1_000], False), (0.55, [1_000, 10_000], False), (0.49, [1_000, 10_000, 100_000], True)],
)
def test_sample_grows_until_the_result_is_certain(served_share, expected_sizes, is_refused):
    sample_sizes = []

    def count_lists(sample_size):
        sample_sizes.append(sample_size)
        return build_counters(sample_size, served_share)

    summary = SimpleNamespace(counters={"users_requested": 100_000})
    ranker = SimpleNamespace(partitions=SimpleNamespace(summary=summary), count_lists=count_lists)
    recorded = {}
    arguments = ranker, SimpleNamespace(record=recorded.update), LAST_RUN, 0.5
    if is_refused:
        with pytest.raises(CheckError):
            check_lists(*arguments)
        assert recorded["users_served"] == 49_000
    else:
        check_lists(*arguments)
    assert sample_sizes == expected_sizes
