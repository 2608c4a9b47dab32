"""Baselines that give every user the same scores."""

from functools import partial

from mlam.evaluation.folds import Fold
from mlam.evaluation.rankers import DenseRanker, Method, UnpersonalizedRanker, build_grid


def fit_popularity(fold: Fold) -> DenseRanker:
    return UnpersonalizedRanker.from_movie_scores(fold, fold.watcher_counts)


def fit_trending(fold: Fold, half_life_days: float, first_day_weight: float = 1) -> DenseRanker:
    scores = fold.count_recent_watches(half_life_days, first_day_weight)
    return UnpersonalizedRanker.from_movie_scores(fold, scores)


POPULARITY = Method("popularity", fit_popularity)
TRENDING = Method("trending", fit_trending, build_grid(half_life_days=(10, 0.25, 0.5, 1, 3, 30)))
# On their first day users enter their backlog, which says little about what is popular now.
RETURNING_TRENDING = Method(
    "trending without first days", partial(fit_trending, first_day_weight=0), TRENDING.settings
)
