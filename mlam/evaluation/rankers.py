"""The interface through which MLAM and every baseline are evaluated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Protocol, Self

import numpy as np

from mlam.data.ragged import build_offsets, filter_offsets, get_row_indices
from mlam.evaluation.folds import Fold

_SCORES_PER_BATCH = 4_000_000


class Ranker(Protocol):
    """A method fitted to a fold. User indices refer to `fold.train`."""

    def rank_movies(self, user_indices: np.ndarray, k: int) -> np.ndarray:
        """Return [users, up to k] unwatched candidates, best first, padded with -1."""

    def score_pairs(self, user_indices: np.ndarray, movie_indices: np.ndarray) -> np.ndarray:
        """Return the score of each (user, candidate) pair, watched or not. Users must ascend."""


@dataclass(frozen=True, eq=False)
class Method[FittedRanker: Ranker]:
    name: str  # as stored in the evaluations table
    fit: Callable[..., FittedRanker]  # takes a fold, and one of `settings` as keywords
    settings: Sequence[Mapping[str, float]] = ({},)

    def __call__(self, fold: Fold) -> FittedRanker:
        """Fit at the first setting, which is the one that other methods build on."""
        return self.fit(fold, **self.settings[0])

    def iter_fits(self, fold: Fold) -> Iterator[tuple[str, FittedRanker]]:
        """Yield each setting as text, with its ranker."""
        for index, setting in enumerate(self.settings):
            text = " ".join(f"{key}={value:g}" for key, value in setting.items())
            yield text, self.fit(fold, **setting) if index else fold.get_cached(self)


def build_grid(**values: Sequence[float]) -> list[dict[str, float]]:
    """Return every combination of the given parameter values."""
    return [dict(zip(values, row, strict=True)) for row in product(*values.values())]


@dataclass(frozen=True)
class DenseRanker:
    fold: Fold
    score_users: Callable[[np.ndarray], np.ndarray]  # from user indices to [users, candidates]
    feature_importances: Mapping[str, float] = field(default_factory=dict)  # of a blend

    def restrict_to(self, fold: Fold) -> DenseRanker:
        """Return the ranker for `fold`, a result of `self.fold.restrict_to`."""
        columns = np.searchsorted(self.fold.candidates, fold.candidates)
        return DenseRanker(fold, lambda user_indices: self.score_users(user_indices)[:, columns])

    def rank_movies(self, user_indices: np.ndarray, k: int) -> np.ndarray:
        lists = []
        for batch in iter_user_batches(self.fold, user_indices):
            scores = mask_watched(self.fold, batch, self.score_users(batch))
            columns, top_scores = select_top_columns(scores, k)
            lists.append(np.where(top_scores > -np.inf, self.fold.candidates[columns], -1))
        return np.vstack(lists)

    def score_pairs(self, user_indices: np.ndarray, movie_indices: np.ndarray) -> np.ndarray:
        columns, scores = np.searchsorted(self.fold.candidates, movie_indices), []
        for batch in iter_user_batches(self.fold, np.unique(user_indices)):
            pairs, rows = locate_pairs(batch, user_indices)
            scores.append(self.score_users(batch)[rows, columns[pairs]])
        return np.concatenate(scores)


class UnpersonalizedRanker(DenseRanker):
    """Every user has the same scores, so ranking needs no [users, candidates] matrix."""

    @classmethod
    def from_movie_scores(cls, fold: Fold, movie_scores: np.ndarray) -> Self:
        row = movie_scores[fold.candidates].astype(np.float32)
        return cls(fold, lambda user_indices: np.broadcast_to(row, (len(user_indices), len(row))))

    def rank_movies(self, user_indices: np.ndarray, k: int) -> np.ndarray:
        scores = self.score_users(np.zeros(1, int))[0]
        ranking, train = self.fold.candidates[np.argsort(-scores, kind="stable")], self.fold.train
        # A user with n watches needs the first n + k movies at most.
        offsets = build_offsets(np.minimum(train.counts[user_indices] + k, len(ranking)))
        rows = get_row_indices(offsets)
        movie_indices = ranking[np.arange(len(rows)) - offsets[rows]]
        unwatched_mask = ~train.has(user_indices[rows], movie_indices)
        rows, movie_indices = rows[unwatched_mask], movie_indices[unwatched_mask]
        ranks = np.arange(len(rows)) - filter_offsets(offsets, unwatched_mask)[rows]
        lists = np.full((len(user_indices), min(k, len(ranking))), -1)
        lists[rows[ranks < k], ranks[ranks < k]] = movie_indices[ranks < k]
        return lists


def iter_user_batches(fold: Fold, user_indices: np.ndarray) -> Iterator[np.ndarray]:
    size = max(_SCORES_PER_BATCH // len(fold.candidates), 1)
    return (user_indices[start : start + size] for start in range(0, len(user_indices), size))


def locate_pairs(batch: np.ndarray, user_indices: np.ndarray) -> tuple[slice, np.ndarray]:
    """Return the slice of ascending `user_indices` that `batch` covers, and their rows in it."""
    start = np.searchsorted(user_indices, batch[0])
    pairs = slice(start, np.searchsorted(user_indices, batch[-1], "right"))
    return pairs, np.searchsorted(batch, user_indices[pairs])


def mask_watched(fold: Fold, user_indices: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return a copy of [users, candidates] `scores` with -inf for the training watches."""
    scores = scores.astype(np.float32, order="C")
    scores[fold.matrix[user_indices][:, fold.candidates].nonzero()] = -np.inf
    return scores


def select_top_columns(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `k` best columns in order, and their scores. Ties go to the first."""
    k = min(k, scores.shape[1])
    thresholds = np.partition(scores, -k)[:, -k, None]
    rows, columns = np.nonzero(scores >= thresholds)
    # The sort is stable, so ties stay in column order.
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    columns = columns[np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(k)]
    return columns, np.take_along_axis(scores, columns, 1)
