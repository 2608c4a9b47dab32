"""Score discounts for movies that were shown on several days and not watched."""

import numpy as np
from scipy import sparse

from mlam.data.interactions import SECONDS_PER_DAY
from mlam.data.ragged import build_offsets, get_row_indices
from mlam.data.users import Impressions
from mlam.settings import ImpressionSettings

_AGE_BITS = 12  # Impressions older than 2**12 days are ignored.


def compute_impression_discounts(
    impressions: Impressions, as_of_time: float, movie_count: int, settings: ImpressionSettings
) -> sparse.csr_array:
    """Return [users, movies] float32 score offsets, none of them positive.

    Each distinct UTC day with an impression adds 1 to a pair's exposure, halved every
    `settings.half_life_days`. The offset is `-settings.discount * max(exposure - 1, 0)`, so a
    single day has no effect and the discount ends once the exposure has decayed to 1.

    Args:
        impressions: Those at or after `as_of_time`, or without a time, are ignored.
        as_of_time: The end of the run date, in seconds since 1970.
        movie_count: The size of the catalog.
        settings: The discount and its half-life.
    """
    user_count = len(impressions.offsets) - 1
    last_day = np.ceil(as_of_time / SECONDS_PER_DAY) - 1
    ages = last_day - np.floor(impressions.times / SECONDS_PER_DAY)
    valid_mask = (impressions.times < as_of_time) & (ages < 1 << _AGE_BITS)
    pairs = get_row_indices(impressions.offsets) * movie_count + impressions.movie_indices
    keys = np.sort(pairs[valid_mask] << _AGE_BITS | ages[valid_mask].astype(np.int64))
    pairs, ages = np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << _AGE_BITS)
    first_mask = np.diff(pairs, prepend=-1) > 0
    # The day before the run date is the latest complete one, and has the full weight.
    weights = np.exp2(-np.maximum(ages - 1, 0) / settings.half_life_days)
    offsets = settings.discount * (1 - np.bincount(np.cumsum(first_mask) - 1, weights))
    user_indices, movie_indices = np.divmod(pairs[first_mask][offsets < 0], movie_count)
    row_offsets = build_offsets(np.bincount(user_indices, minlength=user_count))
    values = offsets[offsets < 0].astype(np.float32)
    return sparse.csr_array((values, movie_indices, row_offsets), (user_count, movie_count))
