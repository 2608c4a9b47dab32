"""Three studies on the released fold: accuracy by watcher count, similarity, and tagging."""

from collections.abc import Iterable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian
from sklearn.preprocessing import MultiLabelBinarizer

from mlam.evaluation.baselines.regression import (
    CONTENT_RIDGE,
    EASE,
    build_content_features,
    compute_gram,
    select_most_watched,
)
from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.evaluator import Estimates, K
from mlam.evaluation.folds import MIN_TEST_USERS, Fold
from mlam.evaluation.model_ranker import MLAM, ModelRanker
from mlam.evaluation.rankers import DenseRanker, Method, select_top_columns
from mlam.evaluation.report.methods import EARLY_FUSION, standardize_rows
from mlam.training.metrics import compute_accuracy, compute_ndcg

CONTENT, WATCHES, BOTH = "content", "watches", "both"
BUCKET_METHODS: dict[str, Method[DenseRanker | ModelRanker]] = {
    CONTENT: CONTENT_RIDGE,
    WATCHES: EASE,
    BOTH: EARLY_FUSION,
    MLAM.name: MLAM,
}
BUCKET_EDGES = (1, 4, 16, 64, 256, 1024, 4096)
MIN_MOVIES = 2 * K
# Similarity and tagging hold several dense movie-by-movie matrices, of the most watched movies.
MAX_MOVIES = 4000
GRAPH_NEIGHBOURS = 15
# Added to a cosine's denominator, so that one shared watcher does not make two movies identical.
COSINE_SHRINKAGE = 5


def measure_by_watcher_count(fold: Fold) -> dict[str, Estimates]:
    """Return NDCG per bucket of training watcher counts, with movies ranked within their bucket."""
    bucket_indices, bucket_folds = np.digitize(fold.watcher_counts, BUCKET_EDGES), {}
    for index in range(1, len(BUCKET_EDGES) + 1):
        bucket = fold.restrict_to(np.flatnonzero(bucket_indices == index))
        if len(bucket.candidates) >= MIN_MOVIES and len(bucket.test_user_indices) >= MIN_TEST_USERS:
            counts = fold.watcher_counts[bucket.candidates]
            bucket_folds[f"{counts.min()} to {counts.max()}"] = bucket
    results: dict[str, Estimates] = {label: {} for label in bucket_folds}
    for name, method in BUCKET_METHODS.items():
        for _, ranker in method.iter_fits(fold):
            for label, bucket in bucket_folds.items():
                user_indices = bucket.test_user_indices
                lists = ranker.restrict_to(bucket).rank_movies(user_indices, K)
                ndcg = Estimate.from_values(compute_ndcg(lists, bucket.expected), user_indices)
                results[label][name] = _select_best([results[label].get(name, ndcg), ndcg])
    return results


def measure_similarity(fold: Fold) -> Estimates:
    """Return the mean cosine, in the held-out watches, of a movie and its K nearest neighbours."""
    movie_indices = select_most_watched(fold, MAX_MOVIES)
    test_cosines = _compute_cosines(fold.test.matrix(len(fold.watcher_counts))[:, movie_indices])
    rows = np.flatnonzero(test_cosines.any(1))
    if len(rows) < MIN_MOVIES:
        return {}
    content = compute_gram(fold.get_cached(build_content_features)[movie_indices])
    np.fill_diagonal(content, 0)
    content = standardize_rows(content)
    watches = standardize_rows(_compute_cosines(fold.matrix[:, movie_indices]))

    def measure_neighbours(similarities: np.ndarray) -> Estimate:
        others = np.where(np.eye(len(movie_indices), dtype=bool), -np.inf, similarities)[rows]
        neighbours, _ = select_top_columns(others, K)
        return Estimate.from_values(test_cosines[rows[:, None], neighbours].mean(1), rows)

    return {
        "chance": Estimate.from_values(test_cosines[rows].sum(1) / (len(movie_indices) - 1), rows),
        CONTENT: measure_neighbours(content),
        WATCHES: measure_neighbours(watches),
        BOTH: _select_best(
            measure_neighbours(watches + weight * content) for weight in (0.03, 0.1, 0.3, 1)
        ),
    }


def measure_tagging(fold: Fold) -> Estimates:
    """Return the average precision with which a movie's held-out genres are ranked.

    Every method minimizes the squared error on the labelled half of the movies, plus the norm of
    a linear classifier of the story and of each movie's residual, plus the Laplacian penalty of
    the predictions on the co-watch graph. `watches` omits the story, and `content` the graph.
    """
    genres = fold.context.movies["genres"].to_pylist()
    movie_indices = select_most_watched(fold, MAX_MOVIES)
    labels = MultiLabelBinarizer().fit_transform(
        [filter(None, genres[index] or ()) for index in movie_indices]
    )
    movie_indices, labels = movie_indices[labels.any(1)], labels[labels.any(1)]
    if len(movie_indices) < MIN_MOVIES or labels.shape[1] < 2:
        return {}
    identity = np.eye(len(movie_indices), dtype=np.float32)
    cosines, graph = _compute_cosines(fold.matrix[:, movie_indices]), np.zeros_like(identity)
    np.put_along_axis(graph, *select_top_columns(cosines, GRAPH_NEIGHBOURS), axis=1)
    graph_penalty = laplacian(graph + graph.T, normed=True)
    stories = build_content_features(fold, (1, 0, 0))[movie_indices]
    story_penalty = linalg.inv(compute_gram(stories) + 0.05 * identity)
    half_mask = np.random.default_rng([fold.seed, 3]).random(len(movie_indices)) < 0.5

    def measure_penalty(penalty: np.ndarray | None) -> Estimate:
        scores = np.empty(labels.shape)
        for labelled_mask in half_mask, ~half_mask:
            scores[~labelled_mask] = priors = labels[labelled_mask].mean(0)
            if penalty is not None:
                factor = linalg.cho_factor(penalty + identity * labelled_mask)
                targets = ((labels - priors) * labelled_mask[:, None]).astype(np.float32)
                scores[~labelled_mask] += linalg.cho_solve(factor, targets)[~labelled_mask]
        hits = np.take_along_axis(labels, np.argsort(-scores, kind="stable"), 1)
        precisions = compute_accuracy(hits, labels.sum(1), labels.shape[1])["map"]
        return Estimate.from_values(precisions, movie_indices)

    return {
        "commonest genres": measure_penalty(None),
        CONTENT: _select_best(measure_penalty(weight * story_penalty) for weight in (0.1, 0.5)),
        WATCHES: _select_best(
            measure_penalty(0.01 * identity + weight * graph_penalty) for weight in (0.1, 1)
        ),
        BOTH: _select_best(
            measure_penalty(0.1 * story_penalty + weight * graph_penalty)
            for weight in (0.03, 0.15, 0.6)
        ),
    }


def _compute_cosines(watches: sparse.csr_array) -> np.ndarray:
    """Return shrunk [movies, movies] cosines of [users, movies] `watches`, with a zero diagonal."""
    cosines = compute_gram(watches.T.tocsr())
    norms = np.sqrt(cosines.diagonal())
    cosines /= np.outer(norms, norms) + COSINE_SHRINKAGE
    np.fill_diagonal(cosines, 0)
    return cosines


def _select_best(estimates: Iterable[Estimate]) -> Estimate:
    return max(estimates, key=lambda estimate: estimate.value)
