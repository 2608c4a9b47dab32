"""The paper's protocol: each user's held-out watches among ten times as many random movies."""

from typing import NamedTuple, Self

import numpy as np

from mlam.data.ragged import build_offsets
from mlam.evaluation.folds import Fold
from mlam.training.metrics import compute_accuracy

SAMPLED_SPLITS = ("released", "new")
NEGATIVES_PER_WATCH = 10
PRECISION_KS = (5, 20)
RECALL_KS = tuple(range(5, 55, 5))


class SampledPools(NamedTuple):
    """One entry per (user, movie) pair, grouped by user, in a random order that breaks ties."""

    row_indices: np.ndarray  # into `fold.test_user_indices`
    movie_indices: np.ndarray
    positive_mask: np.ndarray

    @classmethod
    def from_fold(cls, fold: Fold) -> Self:
        """As in the authors' code, a negative may be a movie that the user has watched."""
        rng, expected = np.random.default_rng([fold.seed, 1]), fold.expected
        positive_count = len(expected.movie_indices)
        negatives = rng.choice(fold.candidates, NEGATIVES_PER_WATCH * positive_count)
        rows = np.r_[expected.user_indices, np.repeat(expected.user_indices, NEGATIVES_PER_WATCH)]
        order = np.argsort(rows + rng.random(len(rows)))
        movie_indices = np.r_[expected.movie_indices, negatives]
        return cls(rows[order], movie_indices[order], order < positive_count)

    def compute_metrics(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Return [users] per metric. MRR ranks each positive against the negatives alone."""
        positions = np.flatnonzero(self.positive_mask[np.lexsort((-scores, self.row_indices))])
        rows = self.row_indices[positions]
        positive_counts = np.bincount(rows)
        ranks = positions - build_offsets(np.bincount(self.row_indices))[rows]
        positives_above = np.arange(len(rows)) - build_offsets(positive_counts)[rows]
        isolated_ranks = ranks - positives_above + 1
        hits = np.zeros((len(positive_counts), RECALL_KS[-1]), bool)
        listed_mask = ranks < hits.shape[1]
        hits[rows[listed_mask], ranks[listed_mask]] = True
        metrics = {}
        for k in PRECISION_KS:
            metrics[f"map_at_{k}"] = compute_accuracy(hits, positive_counts, k)["map"]
            reciprocal_ranks = (isolated_ranks <= k) / isolated_ranks
            metrics[f"mrr_at_{k}"] = np.bincount(rows, reciprocal_ranks) / positive_counts
        for k in RECALL_KS:
            metrics[f"recall_at_{k}"] = compute_accuracy(hits, positive_counts, k)["recall"]
        return metrics
