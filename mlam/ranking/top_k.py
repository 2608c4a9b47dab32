"""Each user's top K of a shelf: retrieve candidates, then score them exactly."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlam.ranking.candidates import Shelf
from mlam.ranking.diversity import rerank_for_diversity
from mlam.ranking.filters import build_candidate_filter
from mlam.ranking.pair_scores import add_personal_attention, is_tied
from mlam.ranking.retrieval import Request, retrieve
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch

# With diversity on, a list is chosen from this many times K of the best movies.
DIVERSITY_POOL_FACTOR = 4
# A batch holds at most this many candidate pairs and users, which bounds a worker's memory.
BATCH_PAIRS = 1_000_000
BATCH_USERS = 25_000


def split_batches(indices: np.ndarray, candidate_count: int) -> Iterator[np.ndarray]:
    """Split `indices` evenly into batches for `candidate_count` pairs each."""
    size = np.clip(BATCH_PAIRS // max(candidate_count, 1), 1, BATCH_USERS)
    if len(indices):
        yield from np.array_split(indices, -(-len(indices) // size))


def get_pool_size(k: int, diversity: float) -> int:
    return k * DIVERSITY_POOL_FACTOR if diversity else k


class Candidates(NamedTuple):
    """Each [users, up to the candidate count], in no order, padded with -1 or minus infinity."""

    movie_indices: np.ndarray
    scores: np.ndarray
    retrieval_scores: np.ndarray


def score_shelves(
    scorer: Scorer, user_batch: UserBatch, shelves: Sequence[Shelf], candidate_counts: Sequence[int]
) -> Iterator[Candidates]:
    """Retrieve the candidates of all `shelves` in one pass, and yield each one's exact scores."""
    requests = [
        Request(shelf.movie_indices, build_candidate_filter(shelf, user_batch.users), count)
        for shelf, count in zip(shelves, candidate_counts, strict=True)
    ]
    results = retrieve(scorer, user_batch, requests)
    for shelf, (columns, retrieval_scores) in zip(shelves, results, strict=True):
        mask, scores = columns >= 0, retrieval_scores.copy()
        movie_indices = np.where(mask, shelf.movie_indices[columns], -1)
        scores[mask] = add_personal_attention(
            scorer, user_batch, np.nonzero(mask)[0], movie_indices[mask], scores[mask]
        )
        yield Candidates(movie_indices, scores, retrieval_scores)


def score_candidates(
    scorer: Scorer, user_batch: UserBatch, shelf: Shelf, candidate_count: int
) -> Candidates:
    return next(score_shelves(scorer, user_batch, [shelf], [candidate_count]))


def rank_top_k(
    scorer: Scorer, user_batch: UserBatch, shelf: Shelf, k: int, candidate_count: int
) -> np.ndarray:
    """Return [users, up to k] movie indices, best first, padded with -1."""
    return rank_candidates(scorer, score_candidates(scorer, user_batch, shelf, candidate_count), k)


def rank_candidates(
    scorer: Scorer, candidates: Candidates, k: int, diversity: float = 0
) -> np.ndarray:
    """As `rank_top_k`, from scored candidates."""
    movie_indices, scores = sort_top_k(*candidates[:2], get_pool_size(k, diversity))
    if diversity:
        return rerank_for_diversity(
            scorer.normalized_embeddings, movie_indices, scores, k, diversity
        )
    return movie_indices


def sort_top_k(indices: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the best `k` of each row in order. Ties go to the lower index, so the lower id."""
    order = np.argsort(-scores)
    indices, scores = np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)
    ranks = np.cumsum(~is_tied(scores, np.roll(scores, 1, axis=1)), axis=1)
    order = np.argsort((ranks << 32) + indices)[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)
