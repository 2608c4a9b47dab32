"""The movies most like a movie, by content and co-watching together."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlam.explanation.features import MovieFeatures
from mlam.model.layout import CAST_MATCH, CO_WATCH, STORY_MATCH
from mlam.ranking.scorer import Scorer

# The similarity is a weighted mean of these cosines, and of being in one series.
EMBEDDING_WEIGHT, GENRE_WEIGHT, SERIES_WEIGHT = 0.2, 0.25, 0.1
NEIGHBOR_WEIGHTS = {STORY_MATCH: 0.2, CAST_MATCH: 0.1, CO_WATCH: 0.15}
_BLOCK_SIZE = 1 << 21


def rank_similar_movies(
    scorer: Scorer,
    movie_indices: np.ndarray,
    k: int,
    query_indices: np.ndarray | None = None,
    features: MovieFeatures | None = None,
) -> pa.Table:
    """Return the rows of the similar_movies table.

    Args:
        scorer: The model applied to a catalog.
        movie_indices: The movies that may be listed, ascending.
        k: The length of each list.
        query_indices: The movies that get a list; `movie_indices` by default.
        features: Those of `scorer.catalog`, if they are already built.
    """
    query_indices = movie_indices if query_indices is None else query_indices
    catalog, features = scorer.catalog, features or MovieFeatures.from_catalog(scorer.catalog)
    vectors = np.hstack(
        [
            scorer.normalized_embeddings * EMBEDDING_WEIGHT**0.5,
            features.genre_vectors * GENRE_WEIGHT**0.5,
        ],
        dtype=np.float32,
    )
    matches = _build_sparse_similarities(scorer, features)[query_indices][:, movie_indices]
    candidate_vectors = vectors[movie_indices]
    # Twice k and a margin keep the candidates that tie with the k-th one.
    pool_size = min(2 * k + 10, len(movie_indices))
    pools = np.empty((len(query_indices), pool_size), np.int64)
    pool_scores = np.empty(pools.shape, np.float32)
    step = max(_BLOCK_SIZE // max(len(movie_indices), pool_size * vectors.shape[1], 1), 1)
    for start in range(0, len(query_indices) if pool_size else 0, step):
        block = slice(start, start + step)
        query_vectors, sparse_scores = vectors[query_indices[block]], matches[block].toarray()
        sparse_scores[query_indices[block, None] == movie_indices] = -np.inf
        scores = query_vectors @ candidate_vectors.T + sparse_scores
        columns = np.argpartition(scores, -pool_size)[:, -pool_size:]
        # A matrix product rounds by its shape. These sums do not depend on the other queries.
        pool_scores[block] = (query_vectors[:, None] * candidate_vectors[columns]).sum(2)
        pool_scores[block] += np.take_along_axis(sparse_scores, columns, 1)
        pools[block] = movie_indices[columns]
    order = np.lexsort((pools, -pool_scores))[:, :k]
    lists, scores = np.take_along_axis(pools, order, 1), np.take_along_axis(pool_scores, order, 1)
    rows, columns = np.nonzero(np.isfinite(scores))
    return pa.table(
        {
            "movie_id": catalog.ids.take(query_indices[rows]),
            "rank": (columns + 1).astype(np.int32),
            "similar_movie_id": catalog.ids.take(lists[rows, columns]),
            "title": catalog.titles.take(lists[rows, columns]),
            "similarity": scores[rows, columns],
        }
    )


def _build_sparse_similarities(scorer: Scorer, features: MovieFeatures) -> sparse.csr_array:
    """Return [movies, movies]: the weighted neighbour and series terms."""
    series_ids = features.series.series_ids
    membership = sparse.eye_array(len(series_ids), dtype=np.float32, format="csr")[series_ids]
    total = SERIES_WEIGHT * (membership @ membership.T)
    for signal, weight in NEIGHBOR_WEIGHTS.items():
        # Pruning is one-sided, and a new movie may appear only as a target.
        neighbors = scorer.neighbors[signal]
        total = total + weight * neighbors.maximum(neighbors.T)
    return sparse.csr_array(total)
