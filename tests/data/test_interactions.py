import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from mlam.data.interactions import Interactions

PLAYS = [
    ("b", 2, 50, 1),
    ("b", 2, 70, np.nan),
    ("b", 2, 60, 4),
    ("b", 0, 70, 5),
    ("b", 1, 90, np.nan),
    ("b", 3, np.nan, 2),
    ("a", -1, np.nan, np.nan),
]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.permutations(PLAYS))
def test_a_movie_counts_once_with_its_last_time_and_last_rating_in_any_order(plays):
    users, movies, times, ratings = zip(*plays, strict=True)
    interactions = Interactions.from_plays(
        pa.array(users), *map(np.array, (movies, times, ratings))
    )
    assert interactions.user_ids.to_pylist() == ["a", "b"]
    assert interactions.counts.tolist() == [0, 4]
    assert interactions.movie_indices.tolist() == [0, 1, 2, 3]
    np.testing.assert_equal(interactions.times, [70, 90, 70, np.nan])
    np.testing.assert_equal(interactions.ratings, [5, np.nan, 4, 2])
    assert interactions.later_watch_counts.tolist() == [1.5, 0, 1.5, 3]
