import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from mlam.distributed.grouping import group_users
from mlam.errors import InputError

NOON = dt.datetime(2024, 1, 10, 12, tzinfo=dt.UTC)
MOVIE_IDS = pa.array(["-1", "0", "a"])
WATCHES = pa.table(
    {
        "user_id": ["007", "007", "7", "7", "é"],
        "movie_id": ["a", "a", "0", "-1", "deleted"],
        "watched_at": [NOON, NOON - dt.timedelta(days=1), None, NOON, NOON],
        "rating": [4.0, 2.0, None, None, None],
        "weight": [90.0, None, None, 0.2, None],
    }
)
PROFILES = pa.table(
    {"user_id": ["7", "7", "new"], "segment": ["Kids ", "kids", None], "age_limit": [12, 7, None]}
)


def test_group_users_aligns_every_table_with_the_user_ids():
    tables = {
        "watches": WATCHES,
        "users": PROFILES,
        "blocks": pa.table({"user_id": ["7", "7", "absent"], "movie_id": ["a", "deleted", "a"]}),
        "impressions": pa.table(
            {"user_id": ["é", "absent"], "movie_id": ["0", "0"], "shown_at": [NOON, NOON]}
        ),
    }
    group = group_users(tables, MOVIE_IDS, min_weight=1)
    users, interactions = group.users, group.users.interactions
    assert interactions.user_ids.to_pylist() == ["007", "7", "new", "é"]
    assert interactions.counts.tolist() == [1, 1, 0, 0]
    assert interactions.movie_indices.tolist() == [2, 1]
    assert (interactions.times[0], interactions.ratings[0]) == (NOON.timestamp(), 4)
    assert users.segments.to_pylist() == [None, "kids", None, None]
    np.testing.assert_equal(users.age_limits, [np.nan, 7, np.nan, np.nan])
    assert users.blocked.counts.tolist() == [0, 1, 0, 0]
    assert users.impressions.offsets.tolist() == [0, 0, 0, 0, 1]
    assert users.impressions.times.tolist() == [NOON.timestamp()]
    assert group.counters == {"unknown_watches": 1, "short_watches": 1, "unmatched_blocks": 2}


@pytest.mark.parametrize(
    ("tables", "expected_ids"),
    [
        ({}, ["007", "7", "é"]),
        ({"users": PROFILES}, ["7", "new"]),
        ({"users": PROFILES[:0]}, []),
        ({"users": PROFILES, "targets": pa.table({"user_id": ["é", "x"]})}, ["x", "é"]),
    ],
)
def test_targets_take_precedence_over_the_users_table(tables, expected_ids):
    group = group_users({"watches": WATCHES, **tables}, MOVIE_IDS)
    assert group.target_users.interactions.user_ids.to_pylist() == expected_ids


def test_user_with_two_segments_is_refused():
    profiles = pa.table({"user_id": ["7", "7"], "segment": ["kids", "adults"]})
    with pytest.raises(InputError, match="'7' two segments"):
        group_users({"watches": WATCHES[:0], "users": profiles}, MOVIE_IDS)
