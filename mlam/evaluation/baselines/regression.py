"""Ridge regression baselines: EASE over watches, and its counterpart over content."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer

from mlam.data.tokenization import normalize_word
from mlam.evaluation.folds import Fold
from mlam.evaluation.rankers import DenseRanker, Method, build_grid
from mlam.training.content_regression import build_count_matrices

# The cost is cubic in the predictor movies. They are the most watched: as many as hold this share
# of the watches, within these bounds. The matrix for the upper bound takes 1.6 GB.
PREDICTOR_WATCH_SHARE = 0.95
MIN_PREDICTORS, MAX_PREDICTORS = 4000, 20_000
# The norms of a movie's story, cast and genre features.
CONTENT_NORMS = (1.0, 0.7, 0.7)
_ROWS_PER_BATCH = 1000


class Kernel(NamedTuple):
    """Inner products between movies."""

    gram: np.ndarray  # [predictors, predictors]
    # From [users, predictors] coefficients to [users, candidates that are not predictors] scores.
    score_others: Callable[[np.ndarray], np.ndarray]


def fit_ease(fold: Fold, shrink: float) -> DenseRanker:
    """Steck's EASE: each movie's watches, regressed on those of the others."""
    kernel = fold.get_cached(build_watch_kernel)
    return fit_kernel_ridge(fold, kernel, get_ease_penalty(fold, shrink))


def get_ease_penalty(fold: Fold, shrink: float) -> float:
    """Return `shrink` times the mean watcher count, so that one grid suits data of any size."""
    return shrink * float(fold.watcher_counts[fold.get_cached(select_predictors)].mean())


def fit_content_ridge(fold: Fold, penalty: float) -> DenseRanker:
    """Per user, a ridge regression from a movie's content to whether the user watched it."""
    return fit_kernel_ridge(fold, fold.get_cached(build_content_kernel), penalty)


def fit_kernel_ridge(fold: Fold, kernel: Kernel, penalty: float) -> DenseRanker:
    """Regress on the predictor movies. A predictor's own score is its leave-one-out prediction."""
    predictors = fold.get_cached(select_predictors)
    system = torch.tensor(kernel.gram)
    system.diagonal().add_(penalty)
    system = torch.linalg.cholesky(system)
    # The inverse is symmetric, and torch returns it in column-major order.
    inverse = np.ascontiguousarray(torch.cholesky_inverse(system).numpy().T)
    watches, predictor_mask = fold.matrix[:, predictors], np.isin(fold.candidates, predictors)
    candidate_columns = np.flatnonzero(np.isin(predictors, fold.candidates))

    def score_users(user_indices: np.ndarray) -> np.ndarray:
        coefficients = watches[user_indices] @ inverse
        # Leaving out a movie is a rank-one update of the inverse, which reduces to this.
        predictions = watches[user_indices].toarray() - coefficients / inverse.diagonal()
        scores = np.empty((len(user_indices), len(fold.candidates)), np.float32)
        scores[:, predictor_mask] = predictions[:, candidate_columns]
        if not predictor_mask.all():
            scores[:, ~predictor_mask] = kernel.score_others(coefficients)
        return scores

    return DenseRanker(fold, score_users)


def select_predictors(fold: Fold) -> np.ndarray:
    cumulative_counts = np.sort(fold.watcher_counts)[::-1].cumsum()
    count = np.searchsorted(cumulative_counts, PREDICTOR_WATCH_SHARE * cumulative_counts[-1]) + 1
    return select_most_watched(fold, int(np.clip(count, MIN_PREDICTORS, MAX_PREDICTORS)))


def select_most_watched(fold: Fold, max_count: int) -> np.ndarray:
    """Return the ascending indices of the most watched movies, each with a training watch."""
    movie_indices = np.argsort(-fold.watcher_counts, kind="stable")[:max_count]
    return np.sort(movie_indices[fold.watcher_counts[movie_indices] > 0])


def build_watch_kernel(fold: Fold) -> Kernel:
    predictors, others = _split_rows(fold, fold.matrix.T.tocsr())
    cross_products = others @ predictors.T
    return Kernel(compute_gram(predictors), lambda weights: (cross_products @ weights.T).T)


def build_content_kernel(fold: Fold) -> Kernel:
    features = fold.get_cached(build_content_features)
    intercept = sparse.csr_array(np.ones((features.shape[0], 1), np.float32))
    predictors, others = _split_rows(fold, sparse.hstack([features, intercept], "csr"))
    return Kernel(compute_gram(predictors), lambda weights: (others @ (predictors.T @ weights.T)).T)


def compute_gram(features: sparse.csr_array) -> np.ndarray:
    """Return the dense `features @ features.T`. In one sparse product it would be far larger."""
    row_count, transposed = features.shape[0], features.T.tocsr()
    gram = np.empty((row_count, row_count), np.float32)
    for start in range(0, row_count, _ROWS_PER_BATCH):
        rows = slice(start, start + _ROWS_PER_BATCH)
        gram[rows] = (features[rows] @ transposed).toarray()
    return gram


def build_content_features(fold: Fold, norms: Sequence[float] = CONTENT_NORMS) -> sparse.csr_array:
    """Return TF-IDF of story, cast and genres, with frequencies from the watched movies alone."""
    parsed_catalog, watched_mask = fold.context.parsed_catalog, fold.watcher_counts > 0
    words, cast, tags = parsed_catalog.vocabulary
    genres = {
        normalize_word(genre)
        for genres in fold.context.movies["genres"].to_pylist()
        for genre in genres or ()
        if genre
    }
    token_masks = (
        [word not in ENGLISH_STOP_WORDS for word in words],
        [True] * len(cast),
        [tag in genres for tag in tags],
    )
    blocks = [sparse.csr_array((len(parsed_catalog), 1))]
    count_matrices = build_count_matrices(parsed_catalog)
    for counts, token_mask, norm in zip(count_matrices, token_masks, norms, strict=True):
        counts = counts[:, np.array(token_mask, bool) & (counts[watched_mask].sum(0) > 0)]
        if counts.shape[1]:
            transformer = TfidfTransformer(sublinear_tf=True).fit(counts[watched_mask])
            blocks.append(transformer.transform(counts) * norm)
    return sparse.csr_array(sparse.hstack(blocks), dtype=np.float32)


def _split_rows(
    fold: Fold, features: sparse.csr_array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the rows of [movies, any] `features` of the predictors and of the other candidates."""
    predictors = fold.get_cached(select_predictors)
    return features[predictors], features[np.setdiff1d(fold.candidates, predictors)]


EASE = Method("ease", fit_ease, build_grid(shrink=(3.5, 0.4, 1.2, 10, 30)))
CONTENT_RIDGE = Method("content ridge", fit_content_ridge, build_grid(penalty=(4, 1.5, 12)))
