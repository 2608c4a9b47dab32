"""Promotions: one list position for a movie, among the eligible users whom it attracts most."""

import datetime as dt
import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from mlam.data.ids import find_indices, normalize_ids, normalize_segments
from mlam.data.ragged import get_row_indices
from mlam.data.users import Users
from mlam.ranking.candidates import Shelf, find_open_windows
from mlam.ranking.filters import build_candidate_filter
from mlam.ranking.pair_scores import compute_pair_scores
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch

# With fewer eligible users in the sample, a threshold is estimated from the whole sample.
MIN_ELIGIBLE_SAMPLE = 10


@dataclass(frozen=True)
class Promotions:
    """The promotions that are active on a run date. Every field has one entry per promotion."""

    movie_indices: np.ndarray
    segments: list[str | None]  # None is every segment
    reaches: np.ndarray
    thresholds: np.ndarray  # the lowest selected score; NaN selects users by a hash of their id

    @classmethod
    def from_table(cls, table: pa.Table, scorer: Scorer, run_date: dt.date) -> Self:
        """Return the rows of the promotions table that are active and name a catalog movie."""
        table = table.filter(find_open_windows(table, run_date))
        catalog_ids = normalize_ids(scorer.catalog.ids)
        movie_indices = find_indices(normalize_ids(table["movie_id"]), catalog_ids)
        reaches = table["reach"].cast(pa.float64()).to_numpy()
        active_mask = (movie_indices >= 0) & (reaches > 0)
        segments = normalize_segments(table["segment"]).filter(active_mask).to_pylist()
        thresholds = np.full(len(segments), np.nan)
        return cls(movie_indices[active_mask], segments, reaches[active_mask], thresholds)

    def calibrate(self, scorer: Scorer, shelf: Shelf, sample: Users) -> Self:
        """Set each threshold to the score that `reach` of the eligible users in `sample` exceed."""
        if not len(sample) or not self.segments:
            return self
        user_batch = UserBatch.from_users(scorer, sample)
        personal_mask = np.repeat(user_batch.personal_mask[:, None], len(self.segments), 1)
        scores = self._compute_scores(scorer, user_batch, personal_mask)
        eligible_mask = self._find_eligible_users(shelf, user_batch.users) & personal_mask
        thresholds = self.thresholds.copy()
        for index in np.flatnonzero(self.reaches < 1):
            is_sufficient = eligible_mask[:, index].sum() >= MIN_ELIGIBLE_SAMPLE
            values = scores[(eligible_mask if is_sufficient else personal_mask)[:, index], index]
            # Equal scores, as for a movie without content or watchers, cannot order users.
            if len(values) and np.ptp(values) > 1e-4:
                thresholds[index] = np.quantile(values, 1 - self.reaches[index], method="hazen")
        return replace(self, thresholds=thresholds)

    def apply(
        self, scorer: Scorer, user_batch: UserBatch, shelf: Shelf, lists: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `lists` with the promoted movies, and the mask of their positions.

        `lists` is [users, k] catalog indices, padded with -1. A promoted movie that is already
        listed keeps its rank; any other replaces the lowest-ranked movie that is not promoted.
        At most half of a list, rounded up, is promoted: the movies that the user scores highest.
        """
        k = lists.shape[1]
        promoted_lists = self._select_movies(scorer, user_batch, shelf)[:, : (k + 1) // 2]
        match_mask = (lists[:, :, None] == promoted_lists[:, None]) & (lists >= 0)[:, :, None]
        listed_mask, inserted_mask = match_mask.any(2), (promoted_lists >= 0) & ~match_mask.any(1)
        organic_mask = (lists >= 0) & ~listed_mask
        organic_counts = k - (promoted_lists >= 0).sum(1, keepdims=True)
        organic_mask &= organic_mask.cumsum(1) <= organic_counts
        kept_mask = np.hstack([organic_mask | listed_mask, inserted_mask])
        order = np.argsort(~kept_mask, axis=1, kind="stable")[:, :k]
        merged_lists = np.where(kept_mask, np.hstack([lists, promoted_lists]), -1)
        promoted_mask = np.take_along_axis(np.hstack([listed_mask, inserted_mask]), order, 1)
        return np.take_along_axis(merged_lists, order, 1), promoted_mask

    def _select_movies(self, scorer: Scorer, user_batch: UserBatch, shelf: Shelf) -> np.ndarray:
        """Return each user's distinct promoted movies, best first, padded with -1."""
        eligible_mask = self._find_eligible_users(shelf, user_batch.users)
        scores = self._compute_scores(scorer, user_batch, eligible_mask)
        # Users without watches all have the same scores.
        scored_mask = user_batch.personal_mask[:, None] & ~np.isnan(self.thresholds)
        drawn_mask = self._hash_users(scorer, user_batch.interactions.user_ids) < self.reaches
        selected_mask = eligible_mask & np.where(scored_mask, scores >= self.thresholds, drawn_mask)
        movie_indices, column_indices = np.unique(self.movie_indices, return_inverse=True)
        movie_scores = np.full((len(user_batch), len(movie_indices)), -np.inf)
        user_indices, indices = np.nonzero(selected_mask)
        movie_scores[user_indices, column_indices[indices]] = scores[user_indices, indices]
        order = np.argsort(-movie_scores, axis=1, kind="stable")
        valid_mask = np.take_along_axis(movie_scores, order, 1) > -np.inf
        return np.where(valid_mask, movie_indices[order], -1).astype(np.int32)

    def _find_eligible_users(self, shelf: Shelf, users: Users) -> np.ndarray:
        """Return a [users, promotions] mask: the segment matches and every rule allows the pair."""
        shelf = shelf.restrict_to(
            np.isin(np.arange(shelf.movie_indices.max(initial=0) + 1), self.movie_indices)
        )
        allowed_mask, group_indices, offsets, excluded = build_candidate_filter(shelf, users)
        # The extra last column is for promoted movies that are not on the shelf.
        candidate_mask = np.pad(allowed_mask[group_indices], ((0, 0), (0, 1)))
        candidate_mask[get_row_indices(offsets), excluded] = False
        column_indices = find_indices(pa.array(self.movie_indices), pa.array(shelf.movie_indices))
        names = sorted({segment for segment in self.segments if segment})
        target_indices = find_indices(self.segments, names)
        segment_indices = find_indices(normalize_segments(users.segments), names)
        segment_mask = (target_indices < 0) | (segment_indices[:, None] == target_indices)
        return candidate_mask[:, column_indices] & segment_mask

    def _compute_scores(
        self, scorer: Scorer, user_batch: UserBatch, pair_mask: np.ndarray
    ) -> np.ndarray:
        """Return [users, promotions] scores; -inf outside `pair_mask`.

        They exclude impression discounts, which would shrink a promotion's reach day by day.
        """
        user_indices, indices = np.nonzero(pair_mask)
        movie_indices = self.movie_indices[indices]
        undiscounted_batch = replace(user_batch, score_offsets=None)
        parts = compute_pair_scores(scorer, undiscounted_batch, user_indices, movie_indices).parts
        scores = np.full(pair_mask.shape, -np.inf)
        scores[pair_mask] = parts.sum(1)
        return scores

    def _hash_users(self, scorer: Scorer, user_ids: pa.Array) -> np.ndarray:
        """Return [users, promotions] values, uniform in [0, 1) and fixed by user and movie id."""
        user_hashes, movie_hashes = (
            np.array([zlib.crc32(value.encode()) for value in ids.to_pylist()], np.uint64)
            for ids in (user_ids, scorer.catalog.ids.take(self.movie_indices))
        )
        # CRC-32 is linear, so the multiply and shift steps of SplitMix64 mix the two.
        mixed = user_hashes[:, None] << 32 | movie_hashes
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            mixed = (mixed ^ mixed >> 30) * np.uint64(multiplier)
        return (mixed >> 11) / 2**53
