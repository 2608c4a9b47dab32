import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.training import splits
from mlam.training.metrics import compute_accuracy


def test_metrics_match_their_definitions():
    actual = compute_accuracy(np.array([[False, True, False, True]]), np.array([3]), k=4)
    ideal = 1 + 1 / np.log2(3) + 1 / 2
    assert {name: value[0] for name, value in actual.items()} == pytest.approx(
        {
            "ndcg": (1 / np.log2(3) + 1 / np.log2(5)) / ideal,
            "recall": 2 / 3,
            "map": 1 / 3,
            "mrr": 0.5,
        }
    )


def test_no_split_trains_on_what_it_tests(trained):
    interactions = trained.interactions
    forward, new = splits.split_forward(interactions, 0.9), splits.split_new(interactions, 0)
    following, released = splits.split_next(interactions, 0), splits.split_released(interactions, 0)
    for split in (forward, new, following, released):
        assert len(split.test_user_indices) > 200
        assert not split.train.has(split.test.user_indices, split.test.movie_indices).any()
    assert forward.train.newest_time < forward.test.times.min()
    assert forward.test.newest_time <= forward.cutoff_time.timestamp() + 30 * SECONDS_PER_DAY
    assert not np.isin(new.train.movie_indices, new.candidates).any()
    assert np.isnan(released.train.times).all()
    last_known = following.train.reduce_per_user(np.fmax, following.train.times)
    assert (following.test.times >= last_known[following.test.user_indices]).all()
    assert following.test.counts.max() == 5


def test_rewatch_after_the_cutoff_is_not_held_out():
    times = np.array([10, 30, 30.0])
    plays = Interactions.from_plays(pa.array(["u"] * 3), np.array([0, 0, 1]), times, times * np.nan)
    split = splits.split_at_time(plays, 20)
    assert (split.train.times.tolist(), split.test.movie_indices.tolist()) == ([10], [1])
