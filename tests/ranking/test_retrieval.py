from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlam.data.ragged import build_offsets
from mlam.ranking.bounds import iter_bound_blocks
from mlam.ranking.filters import CandidateFilter
from mlam.ranking.pair_scores import add_personal_attention, compute_pair_scores
from mlam.ranking.retrieval import Request, retrieve
from mlam.ranking.user_batch import UserBatch

USER_COUNT = 250  # enough for compressed bounds
quick = settings(max_examples=20, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def scored_batch(trained):
    """A batch with score offsets, and its [users, movies] scores before personal attention."""
    scorer = trained.ranker.scorer
    shape = USER_COUNT, len(scorer.catalog)
    user_batch = replace(
        UserBatch.from_interactions(scorer, trained.interactions.take(np.arange(USER_COUNT))),
        score_offsets=-sparse.random_array(shape, density=0.1, dtype=np.float32, rng=0).tocsr(),
    )
    users, movies = np.indices(shape).reshape(2, -1)
    scores = compute_pair_scores(scorer, user_batch, users, movies).parts.sum(1)
    scores -= add_personal_attention(scorer, user_batch, users, movies, 0 * scores)
    return user_batch, scores.reshape(shape)


def build_request(rng, movie_count, shelf_size, count):
    """Return a random request, and its [users, shelf_size] mask of allowed pairs."""
    allowed_mask, groups = rng.random((2, shelf_size)) < 0.7, rng.integers(2, size=USER_COUNT)
    excluded_mask = rng.random((USER_COUNT, shelf_size)) < 0.3
    candidate_filter = CandidateFilter(
        allowed_mask, groups, build_offsets(excluded_mask.sum(1)), np.nonzero(excluded_mask)[1]
    )
    movie_indices = np.sort(rng.choice(movie_count, shelf_size, replace=False))
    return Request(movie_indices, candidate_filter, count), allowed_mask[groups] & ~excluded_mask


@quick
@given(
    shelf_sizes=st.lists(st.sampled_from([0, 1, 17, 48, 200, 600]), min_size=1, max_size=3),
    count=st.integers(1, 60),
    by_movie=st.booleans(),
    seed=st.integers(0, 99),
)
def test_retrieval_returns_the_best_allowed_pairs(
    trained, scored_batch, shelf_sizes, count, by_movie, seed
):
    (user_batch, scores), rng = scored_batch, np.random.default_rng(seed)
    requests, masks = zip(
        *(build_request(rng, scores.shape[1], size, count) for size in shelf_sizes), strict=True
    )
    results = retrieve(trained.ranker.scorer, user_batch, requests, by_movie=by_movie)
    for request, mask, (indices, actual) in zip(requests, masks, results, strict=True):
        expected = np.where(mask, scores[:, request.movie_indices], -np.inf)
        expected = expected.T if by_movie else expected
        np.testing.assert_allclose(-np.sort(-actual), -np.sort(-expected)[:, :count], atol=1e-4)
        selected = np.where(indices >= 0, np.take_along_axis(expected, indices, 1), -np.inf)
        np.testing.assert_allclose(actual, selected, atol=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(shelf_size=st.integers(1, 300), count=st.integers(1, 40), seed=st.integers(0, 99))
def test_retrieval_keeps_the_first_of_ties(trained, scored_batch, shelf_size, count, seed):
    rng, scorer = np.random.default_rng(seed), replace(trained.ranker.scorer)
    user_batch = scored_batch[0]
    user_batch = replace(user_batch, sparse_gates=0 * user_batch.sparse_gates, score_offsets=None)
    # Small integer vectors, set as the cached properties, give many equal scores.
    queries, vectors = (
        rng.integers(-3, 4, (size, 4)).astype(np.float32)
        for size in (USER_COUNT, len(scorer.catalog))
    )
    vars(user_batch)["queries"], vars(scorer)["dense_vectors"] = queries, vectors
    request, mask = build_request(rng, len(vectors), shelf_size, count)
    scores = queries @ vectors[request.movie_indices].T
    for by_movie, rows, row_masks in (False, scores, mask), (True, scores.T, mask.T):
        [(indices, _)] = retrieve(scorer, user_batch, [request], by_movie=by_movie)
        for selected, row, row_mask in zip(indices, rows, row_masks, strict=True):
            order = np.argsort(-row, kind="stable")
            assert sorted(selected[selected >= 0]) == sorted(order[row_mask[order]][:count])


@quick
@given(rank=st.integers(0, 60), movie_count=st.integers(1, 90), seed=st.integers(0, 99))
def test_bounds_hold_at_any_rank_and_scale(rank, movie_count, seed):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(USER_COUNT, rank)) @ rng.normal(size=(rank, 60))).astype(np.float32)
    columns = rng.normal(size=(movie_count, 60)).astype(np.float32)
    scales = (10 ** rng.uniform(-2, 2, 60)).astype(np.float32)
    blocks = iter_bound_blocks(rows * scales, columns / scales)
    bounds = np.vstack([block[:, :movie_count].copy() for _, block in blocks])
    assert (bounds >= rows @ columns.T - 1e-4).all()


def test_bounds_are_tight_where_few_components_matter():
    rng = np.random.default_rng(0)
    rows, columns = (rng.normal(size=(USER_COUNT, 60)) * 0.8 ** np.arange(60) for _ in range(2))
    [(_, bounds)] = iter_bound_blocks(rows.astype(np.float32), columns.astype(np.float32))
    assert (bounds[:, :USER_COUNT] - rows @ columns.T).max() < 0.01
