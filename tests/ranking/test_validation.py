from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import Interactions
from mlam.data.users import Users
from mlam.errors import CheckError
from mlam.ranking.candidates import Shelf
from mlam.ranking.validation import validate_lists

# Movie 7 is not on the shelf.
SHELF = Shelf.from_indices(np.arange(7))
AGE_RATINGS = np.array([0, 0, 0, 0, 12, np.nan, 18, 0])


def build_interactions(user_ids, movie_indices):
    unknown = np.full(len(user_ids), np.nan)
    return Interactions.from_plays(pa.array(user_ids), np.array(movie_indices), unknown, unknown)


def validate(adult_list, child_list, score=0.0):
    """Both users watched movie 0. The child's age limit is 12, and movies 0 and 1 are blocked."""
    users = replace(
        Users.from_interactions(build_interactions(["adult", "child"], [0, 0])),
        blocked=build_interactions(["adult", "child", "child"], [-1, 0, 1]),
        age_limits=np.array([np.nan, 12]),
    )
    lists = np.array([adult_list, child_list])
    validate_lists(users, SHELF, AGE_RATINGS, 4, lists, np.full((lists >= 0).sum(), score))


@pytest.mark.parametrize(
    ("child_list", "message"),
    [
        ([2, 3, 3, -1], "twice"),
        ([2, 3, 0, -1], "seen"),
        ([2, 3, 1, -1], "blocked"),
        ([2, 3, 5, -1], "age_limit"),
        ([2, 3, 6, -1], "age_limit"),
        ([2, 3, 7, -1], "not available"),
        ([2, 3, -1, 4], "gap"),
        ([2, 3, -1, -1], "not full"),
    ],
)
def test_validate_lists_detects_each_violation(child_list, message):
    validate([1, 5, 6, 2], [2, 3, 4, -1])
    with pytest.raises(CheckError, match=message):
        validate([1, 5, 6, 2], child_list)


def test_validate_lists_detects_non_finite_scores():
    with pytest.raises(CheckError, match="not finite"):
        validate([1, 5, 6, 2], [2, 3, 4, -1], np.nan)
