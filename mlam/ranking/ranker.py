"""A scorer with the rules of one run. The job, evaluation and notebooks all rank through it."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from mlam.data.users import Users
from mlam.ranking.calibration import choose_candidate_count
from mlam.ranking.candidates import FOR_YOU, Shelf
from mlam.ranking.impressions import compute_impression_discounts
from mlam.ranking.promotions import Promotions
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import UserSample
from mlam.ranking.top_k import (
    Candidates,
    get_pool_size,
    rank_candidates,
    score_candidates,
    score_shelves,
    split_batches,
)
from mlam.ranking.user_batch import UserBatch
from mlam.settings import ScoreSettings


@dataclass(frozen=True)
class TopKRanker:
    scorer: Scorer
    shelves: list[Shelf]
    candidate_counts: list[int]  # per shelf: how many retrieved movies are scored exactly
    agreement: float  # the lowest share of the exact top K that retrieval finds on a shelf
    settings: ScoreSettings
    run_date: dt.date
    promotions: Promotions | None = None

    @classmethod
    def calibrate(
        cls,
        scorer: Scorer,
        shelves: list[Shelf],
        sample: UserSample | None,
        settings: ScoreSettings,
        *,
        run_date: dt.date | None = None,
        promotions: pa.Table | None = None,
        promotion_sample: Users | None = None,
        exact: bool = False,
    ) -> Self:
        """Estimate candidate counts and promotion thresholds on a sample of users.

        Args:
            scorer: The model applied to the run's catalog and statistics.
            shelves: The candidate sets. Promotions apply to `for_you`.
            sample: With None, every movie is scored.
            settings: The list length, diversity and impression discount.
            run_date: The date for promotions and the age of impressions; today (UTC) by default.
            promotions: The promotions table.
            promotion_sample: A uniform sample of the users to serve; `sample.typical` by default.
                Without either, promotions select users by a hash of their id.
            exact: Whether to score every movie even with a sample.
        """
        run_date = run_date or dt.datetime.now(dt.UTC).date()
        age_ratings = scorer.catalog.age_ratings
        shelves = [
            replace(shelf, age_ratings=age_ratings[shelf.movie_indices]) for shelf in shelves
        ]
        pool_size = get_pool_size(settings.top_k, settings.diversity)
        results = [
            choose_candidate_count(scorer, sample.typical, shelf, pool_size)
            if sample and not exact
            else (len(shelf.movie_indices), 1.0)
            for shelf in shelves
        ]
        counts, agreements = zip(*results, strict=True)
        if promotion_sample is None and sample:
            promotion_sample = Users.from_interactions(sample.typical)
        active = None
        for shelf in shelves:
            if promotions is not None and shelf.name == FOR_YOU:
                active = Promotions.from_table(promotions, scorer, run_date)
                if promotion_sample is not None:
                    active = active.calibrate(scorer, shelf, promotion_sample)
        return cls(scorer, shelves, list(counts), min(agreements), settings, run_date, active)

    def build_batch(self, users: Users) -> UserBatch:
        """Return `users` ready to be scored, with their impression discounts."""
        discounts, settings = None, self.settings.impressions
        if len(users.impressions.times) and settings.discount:
            day_end = dt.datetime.combine(self.run_date + dt.timedelta(days=1), dt.time(), dt.UTC)
            discounts = compute_impression_discounts(
                users.impressions, day_end.timestamp(), len(self.scorer.catalog), settings
            )
        return UserBatch.from_users(self.scorer, users, discounts)

    def iter_batches(self, users: Users) -> Iterator[UserBatch]:
        """Yield `users` in batches of bounded memory."""
        for user_indices in split_batches(np.arange(len(users)), max(self.candidate_counts)):
            yield self.build_batch(users.take(user_indices))

    def rank(self, user_batch: UserBatch, shelf_index: int = 0) -> np.ndarray:
        """Return [users, up to top_k] catalog indices, best first, padded with -1."""
        return self.rank_with_promotions(user_batch, shelf_index)[0]

    def rank_with_promotions(
        self,
        user_batch: UserBatch,
        shelf_index: int = 0,
        k: int | None = None,
        candidate_count: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lists of `rank`, and a mask of the same shape for the promoted positions.

        `k` and `candidate_count` override `settings.top_k` and the calibrated count.
        """
        shelf, k = self.shelves[shelf_index], k or self.settings.top_k
        if candidate_count is None:
            # The calibrated count suffices for `top_k` only.
            candidate_count = self.candidate_counts[shelf_index] * -(-k // self.settings.top_k)
        candidates = score_candidates(self.scorer, user_batch, shelf, candidate_count)
        return self._build_lists(user_batch, shelf, candidates, k)

    def rank_shelves(self, user_batch: UserBatch) -> Iterator[tuple[Shelf, np.ndarray, np.ndarray]]:
        """Yield each shelf with its `rank_with_promotions`, from one retrieval pass."""
        results = score_shelves(self.scorer, user_batch, self.shelves, self.candidate_counts)
        for shelf, candidates in zip(self.shelves, results, strict=True):
            yield shelf, *self._build_lists(user_batch, shelf, candidates, self.settings.top_k)

    def _build_lists(
        self, user_batch: UserBatch, shelf: Shelf, candidates: Candidates, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        lists = rank_candidates(self.scorer, candidates, k, self.settings.diversity)
        if self.promotions and self.promotions.segments and shelf.name == FOR_YOU:
            return self.promotions.apply(self.scorer, user_batch, shelf, lists)
        return lists, np.zeros(lists.shape, bool)
