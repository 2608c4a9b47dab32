"""The methods that only the report uses, other than the blend."""

import numpy as np

from mlam.evaluation.baselines.item_knn import fit_item_knn
from mlam.evaluation.baselines.regression import (
    CONTENT_RIDGE,
    EASE,
    Kernel,
    build_content_kernel,
    build_watch_kernel,
    fit_kernel_ridge,
    get_ease_penalty,
)
from mlam.evaluation.folds import Fold, sample_evenly
from mlam.evaluation.rankers import (
    DenseRanker,
    Method,
    UnpersonalizedRanker,
    build_grid,
    iter_user_batches,
)

_AVERAGED_USERS = 2000


def fit_early_fusion(fold: Fold, content_weight: float) -> DenseRanker:
    """One regression, in which a movie's features are both its watchers and its content."""
    watches, content = fold.get_cached(build_watch_kernel), fold.get_cached(build_content_kernel)
    penalty = get_ease_penalty(fold, **EASE.settings[0])
    weight = content_weight * penalty
    kernel = Kernel(
        watches.gram + weight * content.gram,
        lambda weights: watches.score_others(weights) + weight * content.score_others(weights),
    )
    return fit_kernel_ridge(fold, kernel, penalty)


def fit_late_fusion(fold: Fold, content_weight: float) -> DenseRanker:
    """The weighted sum of the standardized scores of two separate regressions."""
    watches, content = fold.get_cached(EASE), fold.get_cached(CONTENT_RIDGE)

    def score_users(user_indices: np.ndarray) -> np.ndarray:
        content_scores = standardize_rows(content.score_users(user_indices))
        return standardize_rows(watches.score_users(user_indices)) + content_weight * content_scores

    return DenseRanker(fold, score_users)


def fit_average_content(fold: Fold) -> DenseRanker:
    """Content ridge averaged over users: it predicts popularity, but no personal preference."""
    content, movie_scores = fold.get_cached(CONTENT_RIDGE), np.zeros(len(fold.watcher_counts))
    user_indices = sample_evenly(np.flatnonzero(fold.train.counts), _AVERAGED_USERS)
    for batch in iter_user_batches(fold, user_indices):
        movie_scores[fold.candidates] += content.score_users(batch).sum(0)
    return UnpersonalizedRanker.from_movie_scores(fold, movie_scores)


def fit_random(fold: Fold) -> DenseRanker:
    """Pseudo-random scores that depend on the user and the movie, but not on the batch."""
    rng = np.random.default_rng([fold.seed, 2])
    user_keys, movie_keys = rng.random(len(fold.train)), rng.random(len(fold.candidates)) * 1e6
    return DenseRanker(
        fold, lambda indices: (np.outer(user_keys[indices], movie_keys) % 1).astype(np.float32)
    )


def standardize_rows(scores: np.ndarray) -> np.ndarray:
    """Return `scores` with a mean of 0 and a standard deviation of 1 in each row."""
    return (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-9)


NEIGHBOURS = Method("nearest neighbours", fit_item_knn, build_grid(neighbours=(100, 20)))
RECENT_NEIGHBOURS = Method(
    "neighbours of recent watches", fit_item_knn, [{"neighbours": 100, "half_life_watches": 10}]
)
EARLY_FUSION = Method("early fusion", fit_early_fusion, build_grid(content_weight=(0.1, 0.02, 0.4)))
LATE_FUSION = Method("late fusion", fit_late_fusion, build_grid(content_weight=(0.1, 0.03, 0.3, 1)))
AVERAGE_CONTENT = Method("content for the average user", fit_average_content)
RANDOM = Method("chance", fit_random)
