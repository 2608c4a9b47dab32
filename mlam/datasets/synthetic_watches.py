"""Samples synthetic watches in vectorized batches, so that millions take seconds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mlam.datasets.synthetic_schedule import (
    HISTORY_DAYS,
    HIT_DECAY_DAYS,
    LAUNCH_DECAY_DAYS,
    Schedule,
)

# The causes of a watch, and the mean rating of each.
_PREFERENCE, _HIT, _POPULARITY = range(3)
_MEAN_RATINGS = np.array([4.1, 3.7, 2.7])
_HIT_SHARE, _POPULARITY_SHARE = 0.15, 0.08
_SEQUEL_PROBABILITY = 0.75
_SEQUEL_DELAY_DAYS = 8
_BATCH_WATCHES = 500_000
_WEIGHTED_ROUNDS, _UNIFORM_ROUNDS = 40, 40


@dataclass(frozen=True)
class Preferences:
    """Groups are themes, stars, niches and latent factors, in one numbering."""

    group_count: int
    movie_groups: np.ndarray  # [movies, n], padded with -1
    membership_weights: np.ndarray  # [n]
    user_groups: np.ndarray  # [users, m]
    probabilities: np.ndarray  # [m]: that a watch by preference comes from each column


class _Watches(NamedTuple):
    user_indices: np.ndarray
    movie_indices: np.ndarray
    causes: np.ndarray
    ages: np.ndarray  # in days before the end of the last day

    def take(self, indices: np.ndarray) -> _Watches:
        return _Watches(*(column[indices] for column in self))


class _GroupSampler:
    """Samples a movie from a group by weight. Two groups are added: the hits, and all movies."""

    def __init__(self, rng: np.random.Generator, preferences: Preferences, schedule: Schedule):
        ages, peak_ages = schedule.ages, schedule.peak_ages
        self.movie_count = len(ages)
        self.hit_group, self.popularity_group = preferences.group_count + np.arange(2)
        # A sequel is reached only through its predecessor.
        direct_mask = schedule.get_first_parts() == np.arange(len(ages))
        appeal = rng.lognormal(0, 0.9, len(ages)) * sum(_get_launch_and_steady_volumes(ages))
        appeal *= direct_mask & ~schedule.unwatched_mask
        hit_appeal = rng.lognormal(0, 0.5, len(ages)) * -np.expm1(-(peak_ages + 1) / HIT_DECAY_DAYS)
        self.watchable_indices = np.flatnonzero(appeal)

        added_groups = np.tile([self.hit_group, self.popularity_group], (len(ages), 1))
        groups = np.hstack([preferences.movie_groups, added_groups])
        weights = np.column_stack(
            [appeal[:, None] * preferences.membership_weights, hit_appeal, appeal]
        )
        member_mask = (groups >= 0) & (weights > 0)
        order = np.argsort(groups[member_mask], kind="stable")
        self._movie_indices = np.nonzero(member_mask)[0][order]
        self._cumulative_weights = np.cumsum(weights[member_mask][order])
        self._totals = np.bincount(
            groups[member_mask], weights[member_mask], self.popularity_group + 1
        )
        self._starts = np.cumsum(self._totals) - self._totals

    def sample(self, rng: np.random.Generator, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a movie index and a cause for each of `groups`. An empty group means any movie."""
        groups = np.where(self._totals[groups] > 0, groups, self.popularity_group)
        points = self._starts[groups] + rng.random(len(groups)) * self._totals[groups]
        return (
            self._movie_indices[np.searchsorted(self._cumulative_weights[:-1], points)],
            np.maximum(groups - self.hit_group + _HIT, _PREFERENCE),
        )


def sample_watches(
    rng: np.random.Generator,
    preferences: Preferences,
    schedule: Schedule,
    watch_count: int,
    last_day: np.datetime64,
    user_ids: pa.Array,
    movie_ids: pa.Array,
) -> pa.Table:
    """Return about `watch_count` rows of the watches table, with no user and movie twice."""
    sampler, sequels = _GroupSampler(rng, preferences, schedule), schedule.get_sequels()
    lengths = _sample_history_lengths(
        rng, len(user_ids), watch_count, len(sampler.watchable_indices)
    )
    boundaries = np.searchsorted(
        np.cumsum(lengths), np.arange(_BATCH_WATCHES, lengths.sum(), _BATCH_WATCHES)
    )
    end_time = (last_day + np.timedelta64(1, "D")).astype("datetime64[us]")
    batches = []
    for start, stop in pairwise([0, *boundaries.tolist(), len(lengths)]):
        user_indices, movie_indices, causes = _sample_movies(
            rng, sampler, preferences, slice(start, stop), lengths[start:stop]
        )
        ages = _sample_ages(rng, schedule, movie_indices, causes)
        watches = _Watches(user_indices, movie_indices, causes, ages)
        watches = _add_sequels(rng, watches, sequels, schedule.ages, lengths[start:stop])
        ratings = np.clip(np.rint(rng.normal(_MEAN_RATINGS[watches.causes], 0.8)), 1, 5)
        minutes = np.rint(rng.uniform(85, 125, len(ratings)) * np.minimum(ratings / 3, 1))
        times = end_time - np.maximum(watches.ages * 86400, 1).astype("timedelta64[s]")
        columns = {
            "user_id": user_ids.take(start + watches.user_indices),
            "movie_id": movie_ids.take(watches.movie_indices),
            "watched_at": pa.array(times, pa.timestamp("us", "UTC")),
            "rating": ratings.astype(np.float32),
            "weight": minutes.astype(np.float32),
        }
        batches.append(pa.table(columns))
    return pa.concat_tables(batches)


def _sample_history_lengths(
    rng: np.random.Generator, user_count: int, watch_count: int, watchable_count: int
) -> np.ndarray:
    """Return log-normal lengths that sum to `watch_count`, as far as the catalogue allows."""
    min_length = min(1, watch_count / user_count)
    max_length = min(watchable_count, max(watchable_count // 3, 2 * watch_count // user_count + 1))
    lengths = rng.lognormal(0, 0.9, user_count)
    for _ in range(20):
        lengths = np.clip(lengths * watch_count / lengths.sum(), min_length, max_length)
    return np.diff(np.rint(np.cumsum(lengths)), prepend=0).astype(np.int64)


def _sample_movies(
    rng: np.random.Generator,
    sampler: _GroupSampler,
    preferences: Preferences,
    batch: slice,
    lengths: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the user index within `batch`, the movie index and the cause of distinct watches."""
    shared_probabilities = [_HIT_SHARE, _POPULARITY_SHARE]
    probabilities = np.append(
        preferences.probabilities * (1 - sum(shared_probabilities)), shared_probabilities
    )
    shared_groups = np.tile([sampler.hit_group, sampler.popularity_group], (len(lengths), 1))
    user_groups = np.hstack([preferences.user_groups[batch], shared_groups])
    # One integer key holds the user, the movie and, in its two lowest bits, the cause, so that
    # duplicates are removed by one sort.
    keys, missing_counts, complete_keys = np.empty(0, np.int64), lengths, []
    for round_index in range(_WEIGHTED_ROUNDS + _UNIFORM_ROUNDS):
        user_indices = np.repeat(np.arange(len(lengths)), missing_counts)
        columns = rng.choice(len(probabilities), len(user_indices), p=probabilities)
        movie_indices, causes = sampler.sample(rng, user_groups[user_indices, columns])
        if round_index >= _WEIGHTED_ROUNDS:
            # These users have exhausted the movies that they are likely to draw.
            movie_indices = rng.choice(sampler.watchable_indices, len(user_indices))
            causes[:] = _POPULARITY
        pairs = user_indices * sampler.movie_count + movie_indices
        keys = np.sort(np.concatenate([keys, pairs << 2 | causes]))
        keys = keys[np.diff(keys >> 2, prepend=-1) > 0]
        user_indices = (keys >> 2) // sampler.movie_count
        sampled_counts = np.bincount(user_indices, minlength=len(lengths))
        missing_counts = np.where(missing_counts > 0, lengths - sampled_counts, 0)
        complete_keys.append(keys[missing_counts[user_indices] == 0])
        keys = keys[missing_counts[user_indices] > 0]
        if not missing_counts.any():
            break
    keys = np.concatenate([*complete_keys, keys])
    return *np.divmod(keys >> 2, sampler.movie_count), keys & 3


def _get_launch_and_steady_volumes(ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the relative number of watches from the launch, and from the constant rate."""
    days = np.minimum(ages + 1, HISTORY_DAYS)
    launch_volumes = np.where(ages < HISTORY_DAYS, -0.5 * np.expm1(-days / LAUNCH_DECAY_DAYS), 0)
    return launch_volumes, days / HISTORY_DAYS


def _sample_ages(
    rng: np.random.Generator, schedule: Schedule, movie_indices: np.ndarray, causes: np.ndarray
) -> np.ndarray:
    """Return watch ages: exponential after a launch or a hit's peak, and otherwise uniform."""
    launch_volumes, steady_volumes = _get_launch_and_steady_volumes(schedule.ages)
    launch_shares = (launch_volumes / (launch_volumes + steady_volumes))[movie_indices]
    hit_mask = causes == _HIT
    start_ages = np.where(hit_mask, schedule.peak_ages[movie_indices], schedule.ages[movie_indices])
    days = np.minimum(start_ages + 1, HISTORY_DAYS)
    decay_days = np.where(hit_mask, HIT_DECAY_DAYS, LAUNCH_DECAY_DAYS)
    decay_mask = hit_mask | (rng.random(len(days)) < launch_shares)
    quantiles = rng.random(len(days))
    decayed_delays = -decay_days * np.log1p(quantiles * np.expm1(-days / decay_days))
    return days - np.where(decay_mask, decayed_delays, quantiles * days)


def _add_sequels(
    rng: np.random.Generator,
    watches: _Watches,
    sequels: np.ndarray,
    movie_ages: np.ndarray,
    lengths: np.ndarray,
) -> _Watches:
    """Continue series in order, and drop random watches to restore the history `lengths`."""
    parts, priorities = [watches], [rng.random(len(watches.ages)) / 2]
    while len(indices := np.flatnonzero(sequels[parts[-1].movie_indices] >= 0)):
        user_indices, previous_indices, causes, ages = parts[-1].take(indices)
        movie_indices = sequels[previous_indices]
        delays = 0.1 + rng.exponential(_SEQUEL_DELAY_DAYS, len(ages))
        ages = np.minimum(ages, movie_ages[movie_indices] + 1) - delays
        kept = np.flatnonzero((ages > 0) & (rng.random(len(ages)) < _SEQUEL_PROBABILITY))
        parts.append(_Watches(user_indices, movie_indices, causes, ages).take(kept))
        # A sequel sorts just after its predecessor, so it is dropped first.
        priorities.append(priorities[-1][indices[kept]] + 1e-6)
    watches = _Watches(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(watches.user_indices + np.concatenate(priorities))
    user_indices = watches.user_indices[order]
    counts = np.bincount(user_indices, minlength=len(lengths))
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[user_indices]
    return watches.take(order[ranks < lengths[user_indices]])
