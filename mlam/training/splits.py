"""Ways to hold out watches, for validation and for evaluation alike."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from mlam.data.interactions import SECONDS_PER_DAY, Interactions

HORIZON_DAYS = 30
NEXT_WATCHES = 5


@dataclass(frozen=True)
class Split:
    """`train` and `test` hold the same users."""

    train: Interactions
    test: Interactions
    candidates: np.ndarray | None = None  # the indices of the movies to rank, if not all
    cutoff_time: datetime | None = None

    @property
    def test_user_indices(self) -> np.ndarray:
        """The users with watches on both sides."""
        return np.flatnonzero((self.train.counts > 0) & (self.test.counts > 0))


def has_times(interactions: Interactions) -> bool:
    """Return whether most watches have a time, and the times differ."""
    times = interactions.times[~np.isnan(interactions.times)]
    return bool(len(times) > len(interactions.times) / 2 and times.min() < times.max())


def split_at_time(
    interactions: Interactions, cutoff_time: float, horizon_days: float = HORIZON_DAYS
) -> Split:
    """Hold out the watches first played in the `horizon_days` after `cutoff_time` (seconds).

    A rewatch is not a new watch: it stays on the training side, at the time of its first play.
    """
    first_times = interactions.first_times
    later_mask = first_times > cutoff_time
    test_mask = later_mask & (first_times <= cutoff_time + horizon_days * SECONDS_PER_DAY)
    times = np.where(interactions.times > cutoff_time, first_times, interactions.times)
    interactions = replace(interactions, times=times)
    return Split(
        interactions.where(~later_mask),
        interactions.where(test_mask),
        cutoff_time=datetime.fromtimestamp(cutoff_time, UTC),
    )


def split_forward(
    interactions: Interactions, quantile: float, horizon_days: float = HORIZON_DAYS
) -> Split:
    """As `split_at_time`, at a quantile of the watches' times."""
    cutoff_time = float(np.nanquantile(interactions.first_times, quantile))
    return split_at_time(interactions, cutoff_time, horizon_days)


def split_released(interactions: Interactions, seed: int, share: float = 0.2) -> Split:
    """Hold out a random `share` of the watches."""
    draws = np.random.default_rng(seed).random(len(interactions.movie_indices))
    return split_without_times(interactions, draws < share)


def split_new(interactions: Interactions, seed: int, share: float = 0.1) -> Split:
    """Hold out every watch of a random `share` of the movies, which are the candidates."""
    watched = np.flatnonzero(np.bincount(interactions.movie_indices))
    size = max(round(share * len(watched)), 1)
    candidates = np.sort(np.random.default_rng(seed).choice(watched, size, replace=False))
    split = split_without_times(interactions, np.isin(interactions.movie_indices, candidates))
    return replace(split, candidates=candidates)


def split_next(interactions: Interactions, seed: int, count: int = NEXT_WATCHES) -> Split:
    """Hold out each user's last `count` watches, at most half of them. Ties break at random."""
    user_indices = interactions.user_indices
    jitter = np.random.default_rng(seed).random(len(user_indices))
    order = np.lexsort((jitter, interactions.later_watch_counts, user_indices))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - interactions.offsets[user_indices]
    test_mask = ranks < np.minimum(count, interactions.counts // 2)[user_indices]
    return Split(interactions.where(~test_mask), interactions.where(test_mask))


def split_without_times(interactions: Interactions, test_mask: np.ndarray) -> Split:
    """Hold out the watches in `test_mask`. Times are dropped, since they would leak them."""
    times = np.full_like(interactions.times, np.nan)
    interactions = replace(interactions, times=times, first_play_times=None)
    return Split(interactions.where(~test_mask), interactions.where(test_mask))
