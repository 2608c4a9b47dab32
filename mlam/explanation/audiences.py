"""The users that a movie attracts most."""

import numpy as np
import pyarrow as pa

from mlam.explanation.ranker import ExplainingRanker
from mlam.ranking.candidates import Shelf
from mlam.ranking.filters import build_candidate_filter
from mlam.ranking.pair_scores import add_personal_attention
from mlam.ranking.retrieval import Request, retrieve
from mlam.ranking.top_k import sort_top_k
from mlam.ranking.user_batch import UserBatch


def select_audiences(
    ranker: ExplainingRanker, user_batch: UserBatch, shelf: Shelf, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the user indices, movie indices and exact scores of each movie's best `k` users.

    Rows are by movie, best first. Users with no personal embedding, and those who have watched the
    movie or may not have it, are left out.
    """
    scorer, candidate_filter = ranker.scorer, build_candidate_filter(shelf, user_batch.users)
    # A last group that allows nothing.
    candidate_filter = candidate_filter._replace(
        allowed_mask=np.pad(candidate_filter.allowed_mask, ((0, 1), (0, 0))),
        group_indices=np.where(user_batch.personal_mask, candidate_filter.group_indices, -1),
    )
    # The paper preset's attention changes scores too much for retrieval.
    count = len(user_batch) if scorer.model.preset == "paper" else 2 * k + 20
    request = Request(shelf.movie_indices, candidate_filter, count)
    [(users, scores)] = retrieve(scorer, user_batch, [request], by_movie=True)
    mask = users >= 0
    movies = shelf.movie_indices[np.nonzero(mask)[0]]
    scores[mask] = add_personal_attention(scorer, user_batch, users[mask], movies, scores[mask])
    users, scores = sort_top_k(users, scores, k)
    mask = users >= 0
    return users[mask], shelf.movie_indices[np.nonzero(mask)[0]], scores[mask]


def rank_audiences(
    ranker: ExplainingRanker, user_batch: UserBatch, shelf: Shelf, k: int
) -> pa.Table:
    """Return the explained rows of `select_audiences`."""
    users, movies, _ = select_audiences(ranker, user_batch, shelf, k)
    ranks = np.arange(len(movies)) - np.searchsorted(movies, movies) + 1
    order = np.argsort(users, kind="stable")
    rows = ranker.explainer.explain_pairs(user_batch, users[order], movies[order], ranks[order])
    return rows.take(np.argsort(order))
