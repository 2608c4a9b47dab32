"""Users' watches, grouped by user in flat arrays so that no history is padded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.ragged import build_offsets, get_row_indices, take_ragged

SECONDS_PER_DAY = 86_400.0


@dataclass(frozen=True)
class Interactions:
    """User `u` watched `movie_indices[offsets[u]:offsets[u + 1]]`, ascending and each once.

    Users are sorted by id, and may have no watches. Times are seconds since 1970, NaN if unknown.
    """

    user_ids: pa.Array
    offsets: np.ndarray
    movie_indices: np.ndarray
    times: np.ndarray  # of the latest play
    ratings: np.ndarray  # the latest rating; NaN where there is none
    first_play_times: np.ndarray | None = None  # None where no movie was played twice

    @classmethod
    def from_plays(
        cls, user_ids: pa.Array, movie_indices: np.ndarray, times: np.ndarray, ratings: np.ndarray
    ) -> Self:
        """Group plays in any order. A negative movie index adds the user but no watch."""
        encoded = pc.dictionary_encode(user_ids)
        id_order = pc.sort_indices(encoded.dictionary).to_numpy()
        user_indices = np.argsort(id_order)[encoded.indices.to_numpy()]
        plays = np.flatnonzero(movie_indices >= 0)
        keys = user_indices[plays] << 32 | movie_indices[plays]
        order = np.argsort(keys)
        plays, keys = plays[order], keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        watches = plays[starts]
        latest_times, latest_ratings, first_times = times[watches], ratings[watches], None
        if len(starts) < len(plays):
            latest_times = np.fmax.reduceat(times[plays], starts)
            first_times = np.fmin.reduceat(times[plays], starts).astype(np.float64)
            latest_ratings = _find_latest_ratings(times[plays], ratings[plays], starts)
        return cls(
            user_ids=encoded.dictionary.take(id_order),
            offsets=build_offsets(np.bincount(user_indices[watches], minlength=len(id_order))),
            movie_indices=movie_indices[watches].astype(np.int32),
            times=latest_times.astype(np.float64),
            ratings=latest_ratings.astype(np.float32),
            first_play_times=first_times,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def first_times(self) -> np.ndarray:
        """Per watch: the time of its first play."""
        return self.times if self.first_play_times is None else self.first_play_times

    @cached_property
    def counts(self) -> np.ndarray:
        """Per user: the number of watches."""
        return np.diff(self.offsets)

    @cached_property
    def user_indices(self) -> np.ndarray:
        """Per watch: the index of its user."""
        return get_row_indices(self.offsets)

    @cached_property
    def later_watch_counts(self) -> np.ndarray:
        """Per watch: how many the user made after it. Simultaneous watches share the average."""
        # Watches with no time count as the oldest.
        seconds = np.nan_to_num(self.times - np.fmin.reduce(self.times, initial=np.inf) + 1)
        keys = self.user_indices << 36 | seconds.clip(0, 2**36 - 1).astype(np.int64)
        _, groups, tie_counts = np.unique(keys, return_inverse=True, return_counts=True)
        mean_ranks = (np.cumsum(tie_counts) - (tie_counts - 1) / 2)[groups]
        return (self.offsets[1:][self.user_indices] - mean_ranks).astype(np.float32)

    @property
    def newest_time(self) -> float:
        """The time of the newest watch, or NaN."""
        return float(np.fmax.reduce(self.times, initial=np.nan))

    def has(self, user_indices: np.ndarray, movie_indices: np.ndarray) -> np.ndarray:
        """Return whether each (user, movie) pair is a watch. The arguments broadcast."""
        keys = np.append(self.user_indices << 32 | self.movie_indices, np.iinfo(np.int64).max)
        queries = user_indices.astype(np.int64) << 32 | movie_indices
        return keys[np.searchsorted(keys, queries)] == queries

    def reduce_per_user(self, reducer: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce [watches] `values` to [users]: NaN for a user with no watches."""
        result = np.full(len(self), np.nan)
        active_mask = self.counts > 0
        result[active_mask] = reducer.reduceat(values, self.offsets[:-1][active_mask])
        return result

    def take(self, user_indices: np.ndarray) -> Interactions:
        offsets, watch_indices = take_ragged(self.offsets, user_indices)
        return self._select(self.user_ids.take(user_indices), offsets, watch_indices)

    def where(self, watch_mask: np.ndarray) -> Interactions:
        """Return the same users with only the watches in `watch_mask`."""
        counts = np.bincount(self.user_indices[watch_mask], minlength=len(self))
        return self._select(self.user_ids, build_offsets(counts), watch_mask)

    def joined(self, other: Interactions) -> Interactions:
        """Return the union with `other`, whose users must be different ones."""
        union = Interactions(
            pa.concat_arrays([self.user_ids, other.user_ids.cast(self.user_ids.type)]),
            build_offsets(np.r_[self.counts, other.counts]),
            np.r_[self.movie_indices, other.movie_indices],
            np.r_[self.times, other.times],
            np.r_[self.ratings, other.ratings],
            np.r_[self.first_times, other.first_times],
        )
        return union.take(pc.sort_indices(union.user_ids).to_numpy())

    def matrix(self, movie_count: int, values: np.ndarray | None = None) -> sparse.csr_array:
        """Return [users, movie_count], holding `values` ([watches]) or ones."""
        values = np.ones(len(self.movie_indices), np.float32) if values is None else values
        shape = len(self), movie_count
        return sparse.csr_array((values, self.movie_indices, self.offsets), shape)

    def _select(self, user_ids: pa.Array, offsets: np.ndarray, watches: np.ndarray) -> Interactions:
        return Interactions(
            user_ids,
            offsets,
            self.movie_indices[watches],
            self.times[watches],
            self.ratings[watches],
            None if self.first_play_times is None else self.first_play_times[watches],
        )


def _find_latest_ratings(times: np.ndarray, ratings: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Per group of plays: the last rating given, or the highest where several share that time."""
    rated_at = np.where(np.isnan(ratings), np.nan, np.nan_to_num(times, nan=-np.inf))
    last = np.repeat(np.fmax.reduceat(rated_at, starts), np.diff(starts, append=len(times)))
    return np.fmax.reduceat(np.where(rated_at == last, ratings, np.nan), starts)
