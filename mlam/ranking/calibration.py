"""Two things that each run estimates on a sample of its users before it scores them all."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mlam.data.interactions import Interactions
from mlam.data.users import Users
from mlam.ranking.candidates import Shelf
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import SAMPLE_USERS, hash_users
from mlam.ranking.top_k import score_candidates, sort_top_k, split_batches
from mlam.ranking.user_batch import UserBatch

MIN_AGREEMENT = 0.999
# The reference ranking scores about this many pairs exactly.
_REFERENCE_PAIRS = 200_000
# Exposure is measured on lists of ten whatever K is, so that a top 3 is the start of a top 10.
_EXPOSURE_K = 10
_EXPOSURE_POOL = 60


def choose_candidate_count(
    scorer: Scorer, sample: Interactions, shelf: Shelf, k: int
) -> tuple[int, float]:
    """Return a candidate count, and the share of the exact top `k` that it finds for `sample`.

    The reference is a pool so wide that personal attention, at the largest change that it made to
    any score, could not lift a movie into the top `k` from outside.
    """
    movie_count, min_count = len(shelf.movie_indices), k + max(k // 4, 3)
    if min_count >= movie_count or not len(sample):
        return movie_count, 1.0
    pool_size = min(10 * k + 100, movie_count)
    while True:
        user_count = max(_REFERENCE_PAIRS // pool_size, 32)
        users = sample.take(np.sort(np.argsort(hash_users(sample))[:user_count]))
        ranks, is_complete = _find_retrieval_ranks(scorer, users, shelf, k, pool_size)
        if is_complete or pool_size == movie_count:
            break
        pool_size = min(4 * pool_size, movie_count)
    # A count that only just suffices for a sample would not for everyone, so it gets a margin.
    needed = int(np.quantile(ranks, MIN_AGREEMENT, method="higher")) + 1 if len(ranks) else k
    count = min(max(min_count, k + 2 * (needed - k)), movie_count)
    return count, float((ranks < count).mean()) if len(ranks) else 1.0


def limit_exposure(scorer: Scorer, sample: Interactions, shelf: Shelf, limit: float) -> Scorer:
    """Return `scorer` with the penalties that keep each movie within `limit` of the lists.

    A limit too low for the number of candidates cannot be met, and is approached.
    """
    if limit >= 1 or not len(sample) or len(shelf.movie_indices) <= _EXPOSURE_K:
        return scorer
    # Two standard errors of a share, where the sample is not everyone.
    margin = 2 * np.sqrt(limit * (1 - limit) / len(sample)) * (len(sample) >= SAMPLE_USERS)
    max_lists = max(int(max(limit - margin, limit / 2) * len(sample)), 1)
    user_batch = _build_batch(scorer, sample, shelf)
    for _ in range(8):
        movie_indices, scores, _ = score_candidates(scorer, user_batch, shelf, _EXPOSURE_POOL)
        added = _raise_penalties(movie_indices, scores, max_lists, len(scorer.catalog))
        if not added.any():
            break
        scorer = replace(scorer, exposure_penalties=scorer.exposure_penalties + added)
    return scorer


def _build_batch(scorer: Scorer, interactions: Interactions, shelf: Shelf) -> UserBatch:
    """Spread the users over the shelf's segments."""
    names = [*shelf.segments, None]
    segments = pa.array(
        [names[index % len(names)] for index in range(len(interactions))], pa.string()
    )
    return UserBatch.from_users(
        scorer, replace(Users.from_interactions(interactions), segments=segments)
    )


def _find_retrieval_ranks(
    scorer: Scorer, users: Interactions, shelf: Shelf, k: int, pool_size: int
) -> tuple[np.ndarray, bool]:
    """Return the retrieval ranks of the exact top `k`, and whether the pool sufficed."""
    ranks, gaps, changes = [], [], []
    for user_indices in split_batches(np.arange(len(users)), pool_size):
        user_batch = _build_batch(scorer, users.take(user_indices), shelf)
        movie_indices, scores, retrieval_scores = score_candidates(
            scorer, user_batch, shelf, pool_size
        )
        order = np.lexsort((movie_indices, -retrieval_scores))
        scores = np.take_along_axis(scores, order, 1)
        retrieval_scores = np.take_along_axis(retrieval_scores, order, 1)
        # In the order of the ids, so that ties break as they do in a list.
        by_id, mask = np.argsort(np.take_along_axis(movie_indices, order, 1)), np.isfinite(scores)
        best, best_scores = sort_top_k(
            np.indices(by_id.shape)[1], np.take_along_axis(scores, by_id, 1), k
        )
        best = np.take_along_axis(by_id, best, 1)
        ranks.append(best[np.isfinite(best_scores)])
        changes.append(np.max(scores[mask] - retrieval_scores[mask], initial=0))
        full = mask[:, -1]
        gaps.append(best_scores[full, -1] - retrieval_scores[full, -1])
    at_risk = np.concatenate(gaps) < max(changes)
    return np.concatenate(ranks), bool(at_risk.sum() <= 0.01 * len(users))


def _raise_penalties(
    movie_indices: np.ndarray, scores: np.ndarray, max_lists: int, movie_count: int
) -> np.ndarray:
    """An auction over the pools: an over-listed movie's price rises until enough users drop it."""
    penalties = np.zeros(movie_count, np.float32)
    for _ in range(40):
        current = scores - penalties[movie_indices]
        runner_up = np.sort(current)[:, -_EXPOSURE_K - 1, None]
        listed_mask = (current > runner_up) & np.isfinite(runner_up)
        listed = movie_indices[listed_mask]
        margins = current[listed_mask] - runner_up[np.nonzero(listed_mask)[0], 0]
        over_listed = np.flatnonzero(np.bincount(listed) > max_lists)
        if not len(over_listed):
            break
        for movie in over_listed:
            penalties[movie] += np.sort(margins[listed == movie])[-max_lists - 1] + 0.01
    return penalties
