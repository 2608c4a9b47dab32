"""Gradient-boosted trees over the other methods' scores, as in the Netflix Prize's solutions."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from mlam.data.interactions import SECONDS_PER_DAY
from mlam.errors import InputError
from mlam.evaluation.baselines.popularity import POPULARITY, RETURNING_TRENDING, TRENDING
from mlam.evaluation.baselines.regression import CONTENT_RIDGE, EASE
from mlam.evaluation.folds import MIN_TEST_USERS, Fold, sample_evenly
from mlam.evaluation.rankers import (
    DenseRanker,
    Method,
    iter_user_batches,
    mask_watched,
    select_top_columns,
)
from mlam.evaluation.report.methods import NEIGHBOURS, RECENT_NEIGHBOURS, standardize_rows
from mlam.training.splits import has_times, split_forward, split_released

# The trees rank the union of each base method's top movies.
CANDIDATES_PER_METHOD = 50
MAX_TRAINING_USERS = 3000
VALIDATION_QUANTILE = 0.9
MAX_PERMUTED_ROWS = 60_000
# Given the other features, popularity may count for or against a movie.
_UNCONSTRAINED_METHODS = {POPULARITY.name, TRENDING.name}


@dataclass(frozen=True)
class FeatureExtractor:
    """The trees' features on one fold. Their names are stored as metrics."""

    fold: Fold
    rankers: dict[str, DenseRanker]
    user_features: dict[str, np.ndarray]
    movie_features: dict[str, np.ndarray]

    @classmethod
    def from_fold(cls, fold: Fold, with_times: bool, with_content: bool) -> Self:
        train, methods = fold.train, [POPULARITY, NEIGHBOURS, EASE]
        user_features, movie_features = {"length of history": train.counts}, {}
        if with_times:
            methods += [TRENDING, RETURNING_TRENDING, RECENT_NEIGHBOURS]
            ages = (train.newest_time - train.times) / SECONDS_PER_DAY
            max_ages = np.zeros(len(fold.watcher_counts))
            np.fmax.at(max_ages, train.movie_indices, ages)
            user_features["days since the user watched"] = train.reduce_per_user(np.fmin, ages)
            movie_features["days since the movie was first watched"] = max_ages
        if with_content:
            methods += [CONTENT_RIDGE]
            movie_features["year"] = fold.context.movies["year"].fill_null(0).to_numpy()
        rankers = {method.name: fold.get_cached(method) for method in methods}
        return cls(fold, rankers, user_features, movie_features)

    @property
    def feature_names(self) -> list[str]:
        return [*self.rankers, *self.user_features, *self.movie_features]

    def extract_pairs(self, user_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pair's row in `user_indices`, its candidate column, and its features."""
        scores = [standardize_rows(r.score_users(user_indices)) for r in self.rankers.values()]
        pair_mask = np.zeros(scores[0].shape, bool)
        for method_scores in scores:
            masked_scores = mask_watched(self.fold, user_indices, method_scores)
            columns, _ = select_top_columns(masked_scores, CANDIDATES_PER_METHOD)
            np.put_along_axis(pair_mask, columns, True, axis=1)
        rows, columns = np.nonzero(pair_mask)
        features = [
            *(method_scores[rows, columns] for method_scores in scores),
            *(values[user_indices[rows]] for values in self.user_features.values()),
            *(values[self.fold.candidates[columns]] for values in self.movie_features.values()),
        ]
        return rows, columns, np.column_stack(features)


def build_validation_fold(fold: Fold) -> Fold:
    """Split `fold.train` in time, or at random if that leaves too few test users."""
    splits = [split_forward(fold.train, VALIDATION_QUANTILE)] if has_times(fold.train) else []
    for split in *splits, split_released(fold.train, fold.seed + 50):
        validation_fold = Fold.from_split(fold.context, fold.split_name, split, fold.seed)
        if len(validation_fold.test_user_indices) >= MIN_TEST_USERS:
            return validation_fold
    raise InputError(
        f"The report's blend needs {MIN_TEST_USERS} validation users, and these watches have fewer."
    )


def fit_blend(fold: Fold, with_content: bool) -> DenseRanker:
    validation = fold.get_cached(build_validation_fold)
    with_times = has_times(validation.train)
    extractor, batches = FeatureExtractor.from_fold(validation, with_times, with_content), []
    training_users = sample_evenly(validation.test_user_indices, MAX_TRAINING_USERS)
    for batch in iter_user_batches(validation, training_users):
        rows, columns, features = extractor.extract_pairs(batch)
        labels = validation.test.has(batch[rows], validation.candidates[columns])
        batches.append((features, labels, batch[rows]))
    features, labels, user_indices = map(np.concatenate, zip(*batches, strict=True))
    # A method's score may only raise the prediction, which regularizes a small validation split.
    increasing_features = extractor.rankers.keys() - _UNCONSTRAINED_METHODS
    trees = HistGradientBoostingClassifier(
        max_iter=80,
        max_leaf_nodes=15,
        min_samples_leaf=200,
        l2_regularization=10,
        monotonic_cst=[int(name in increasing_features) for name in extractor.feature_names],
        early_stopping=False,
        random_state=fold.seed,
    ).fit(features, labels)
    importances = _compute_permutation_importances(
        trees, *(array[:MAX_PERMUTED_ROWS] for array in (features, labels, user_indices))
    )
    extractor = FeatureExtractor.from_fold(fold, with_times, with_content)

    def score_users(user_indices: np.ndarray) -> np.ndarray:
        rows, columns, features = extractor.extract_pairs(user_indices)
        scores = np.zeros((len(user_indices), len(fold.candidates)), np.float32)
        scores[rows, columns] = trees.predict_proba(features)[:, -1]
        return scores

    shares = (importances / max(importances.sum(), 1e-12)).tolist()
    shares_by_name = zip(extractor.feature_names, shares, strict=True)
    return DenseRanker(
        fold,
        score_users,
        {name: share for name, share in shares_by_name if name not in extractor.user_features},
    )


def _compute_permutation_importances(
    trees: HistGradientBoostingClassifier,
    features: np.ndarray,
    labels: np.ndarray,
    user_indices: np.ndarray,
) -> np.ndarray:
    """Return the squared error added by permuting each feature among a user's own rows."""
    order = np.lexsort((np.random.default_rng(0).random(len(features)), user_indices))
    permuted_features = (
        np.where(column_mask, features[order], features)
        for column_mask in np.eye(features.shape[1], dtype=bool)
    )
    base_error, *errors = (
        ((trees.predict_proba(rows)[:, -1] - labels) ** 2).mean()
        for rows in chain([features], permuted_features)
    )
    return np.maximum(np.subtract(errors, base_error), 0)


BLEND = Method("blend", partial(fit_blend, with_content=False))
CONTENT_BLEND = Method("blend with content", partial(fit_blend, with_content=True))
