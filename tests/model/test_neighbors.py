import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.model.neighbors import find_successors


@pytest.mark.parametrize(("half_life_days", "expected_ratio"), [(0, 1), (90, 7 / 12)])
def test_older_transition_weighs_less_only_with_a_half_life(half_life_days, expected_ratio):
    interactions = Interactions.from_plays(
        pa.array(["early", "early", "late", "late"]),
        np.array([0, 1, 0, 2]),
        np.array([0, 10, 0, 100]) * SECONDS_PER_DAY,
        np.full(4, np.nan),
    )
    successors = find_successors(interactions, np.array([2, 1, 1]), half_life_days).toarray()
    assert successors[0, 1] / successors[0, 2] == pytest.approx(expected_ratio)
    assert successors[0, 2] > successors[2, 0] > 0
