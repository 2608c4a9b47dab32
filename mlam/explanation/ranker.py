"""Ranking and explanation together: the rows of the recommendations table."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from mlam.explanation.arrays import build_constant_array
from mlam.explanation.explainer import Explainer
from mlam.ranking.candidates import FOR_YOU
from mlam.ranking.ranker import TopKRanker
from mlam.ranking.user_batch import UserBatch
from mlam.ranking.validation import validate_lists


class ExplainingRanker(TopKRanker):
    """The object that the nightly job broadcasts, and that notebooks and evaluation use."""

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.scorer, self.settings.reasons)

    def generate_rows(
        self, user_batch: UserBatch, counters: Counter[str], listed_mask: np.ndarray
    ) -> Iterator[pa.Table]:
        """Yield each shelf's validated rows. Updates `counters` and `listed_mask` ([movies])."""
        age_ratings, k = self.scorer.catalog.age_ratings, self.settings.top_k
        for shelf, lists, promoted_mask in self.rank_shelves(user_batch):
            if shelf.name == FOR_YOU:
                lengths = (lists >= 0).sum(1)
                masks = {
                    "users_served": lengths > 0,
                    "users_skipped": lengths == 0,
                    "fallback_users": (lengths > 0) & ~user_batch.personal_mask,
                    "short_lists": (lengths > 0) & (lengths < k),
                    "promoted_rows": promoted_mask,
                }
                counters.update({name: int(mask.sum()) for name, mask in masks.items()})
            table = self.explainer.explain_lists(
                user_batch, lists, shelf.name, promoted_mask=promoted_mask
            )
            scores = table["score"].to_numpy()
            validate_lists(user_batch.users, shelf, age_ratings, k, lists, scores)
            listed_mask[lists[lists >= 0]] = True
            if len(table):
                yield table.add_column(0, "shelf", build_constant_array(shelf.name, len(table)))
