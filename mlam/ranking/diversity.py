"""Re-ranking for diversity by maximal marginal relevance."""

import numpy as np

from mlam.model.compilation import compiled


def rerank_for_diversity(
    normalized_embeddings: np.ndarray,
    movie_indices: np.ndarray,
    scores: np.ndarray,
    k: int,
    diversity: float,
) -> np.ndarray:
    """Give each rank to the movie with the best relevance minus similarity to those above it.

    Args:
        normalized_embeddings: [catalog movies, embedding size] unit vectors.
        movie_indices: [users, pool size] catalog indices, best first, padded with -1.
        scores: [users, pool size]. Relevance is the score scaled from 0 to 1 within the pool.
        k: The list length.
        diversity: The weight of similarity, from 0 to 1.

    Returns:
        [users, min(k, pool size)] catalog indices, padded with -1.
    """
    lists = np.full((len(movie_indices), min(k, movie_indices.shape[1])), -1, np.int32)
    _select_diverse_movies(normalized_embeddings, movie_indices, scores, float(diversity), lists)
    return lists


@compiled
def _select_diverse_movies(
    embeddings: np.ndarray,
    movie_indices: np.ndarray,
    scores: np.ndarray,
    diversity: float,
    lists: np.ndarray,
) -> None:
    relevances, similarities = np.empty(scores.shape[1]), np.empty(scores.shape[1])
    for user in range(len(lists)):
        pool, pool_size = movie_indices[user], 0
        while pool_size < len(pool) and pool[pool_size] >= 0:
            pool_size += 1
        for index in range(pool_size):
            lowest_score = scores[user, pool_size - 1]
            scale = (1 - 0.75 * diversity) / max(scores[user, 0] - lowest_score, 1e-9)
            relevances[index] = (scores[user, index] - lowest_score) * scale
            similarities[index] = 0
        for rank in range(min(lists.shape[1], pool_size)):
            best_index, best_value = 0, -np.inf
            for index in range(pool_size):
                if rank and relevances[index] > -np.inf:
                    movie, previous_movie = pool[index], lists[user, rank - 1]
                    similarity = np.float32(0)
                    for axis in range(embeddings.shape[1]):
                        similarity += embeddings[movie, axis] * embeddings[previous_movie, axis]
                    similarities[index] = max(similarities[index], float(similarity))
                value = relevances[index] - diversity * similarities[index]
                if value > best_value:
                    best_index, best_value = index, value
            lists[user, rank], relevances[best_index] = pool[best_index], -np.inf
