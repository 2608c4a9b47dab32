from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlam.data.interactions import Interactions
from mlam.data.users import Users
from mlam.explanation.ranker import ExplainingRanker
from mlam.model.layout import CAST, SENTENCE, WORD
from mlam.ranking.candidates import Shelf
from mlam.ranking.nightly import build_scorer
from mlam.ranking.pair_scores import compute_pair_scores, get_level_offsets
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import sample_users
from mlam.ranking.top_k import score_candidates
from mlam.ranking.user_batch import UserBatch
from mlam.training.metrics import compute_exposure


def rank_users(ranker, interactions):
    batches = ranker.iter_batches(Users.from_interactions(interactions))
    return np.vstack([ranker.rank(user_batch) for user_batch in batches])


def build_ranker(trained, model=None, **changes):
    score_settings = trained.settings.score.model_copy(update=changes)
    scorer = build_scorer(
        model or trained.model, trained.parsed_catalog, trained.interactions, score_settings
    )
    return ExplainingRanker.calibrate(
        scorer, trained.ranker.shelves, sample_users(trained.interactions), score_settings
    )


def test_retrieval_agrees_with_full_scoring_and_widens_for_strong_attention(trained):
    stronger = trained.model.filter_map.copy()
    stronger[:, : 4 * trained.model.embedding_size] *= 20
    hard = build_ranker(trained, replace(trained.model, filter_map=stronger))
    assert (
        trained.ranker.candidate_counts[0] < hard.candidate_counts[0] < len(trained.parsed_catalog)
    )
    for ranker in (trained.ranker, hard):
        exact = ExplainingRanker.calibrate(ranker.scorer, ranker.shelves, None, ranker.settings)
        same = rank_users(ranker, trained.interactions) == rank_users(exact, trained.interactions)
        assert same.mean() >= 0.999


def test_identical_new_movies_tie_exactly_and_go_by_id_for_every_user(trained, arrays):
    movies = trained.dataset.movies
    duplicates = movies.take(np.zeros(30, int)).drop_columns("movie_id")
    duplicates = duplicates.add_column(0, "movie_id", [[f"twin{n:02}" for n in range(30)]])
    parsed_catalog, interactions = arrays(
        pa.concat_tables([movies, duplicates]), trained.dataset.watches
    )
    scorer = Scorer.from_model(trained.model, parsed_catalog)
    shelf = Shelf.from_indices(len(movies) + np.arange(30))
    ranker = ExplainingRanker.calibrate(scorer, [shelf], None, trained.settings.score)
    # Each twin meets a user in another lane of the kernel, which may round differently.
    blocked_indices = np.random.default_rng(0).choice(shelf.movie_indices, len(interactions))
    blocked = replace(
        interactions, offsets=np.arange(len(interactions) + 1), movie_indices=blocked_indices
    )
    user_batch = UserBatch.from_users(
        scorer, replace(Users.from_interactions(interactions), blocked=blocked)
    )
    lists = ranker.rank(user_batch)
    assert lists.tolist() == [
        [m for m in shelf.movie_indices if m != blocked_index][:10]
        for blocked_index in blocked_indices
    ]
    scores = (
        ranker.explainer.explain_lists(user_batch, lists)["score"].to_numpy().reshape(lists.shape)
    )
    assert (scores == scores[:, :1]).all()


@pytest.mark.parametrize("level", [WORD, SENTENCE, CAST])
def test_personal_attention_moves_the_score_at_every_level(trained, level):
    scorer, users = trained.ranker.scorer, np.arange(200)
    user_batch = UserBatch.from_interactions(scorer, trained.interactions.take(users))
    filters = user_batch.filters.copy()
    filters[:, level] = 0
    attended, unattended = (
        compute_pair_scores(scorer, each, users, users).parts.sum(1)
        for each in (user_batch, replace(user_batch, filters=filters))
    )
    assert np.abs(attended - unattended).mean() > 1e-3


@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(0, 99))
def test_relabeled_ids_and_shuffled_rows_give_the_same_lists(trained, arrays, seed):
    rng, tables = np.random.default_rng(seed), [trained.dataset.movies, trained.dataset.watches]
    names = {}
    for column in ("user_id", "movie_id"):
        old = pc.unique(pa.chunked_array([t[column] for t in tables if column in t.column_names]))
        names[column] = dict(zip(old.to_pylist(), map(str, rng.permutation(len(old))), strict=True))
    for i, table in enumerate(tables):
        for column in names.keys() & set(table.column_names):
            renamed = [names[column][name] for name in table[column].to_pylist()]
            table = table.drop_columns(column).append_column(column, [renamed])
        tables[i] = table.take(rng.permutation(len(table)))
    parsed_catalog, interactions = arrays(*tables)
    model = replace(
        trained.model, movie_ids=[names["movie_id"][m] for m in trained.model.movie_ids]
    )
    scorer = build_scorer(model, parsed_catalog, interactions, trained.settings.score)
    ranker = ExplainingRanker.calibrate(
        scorer, trained.ranker.shelves, sample_users(interactions), trained.settings.score
    )
    after = np.array(parsed_catalog.ids.to_pylist())[rank_users(ranker, interactions)]
    movies = np.array([names["movie_id"][m] for m in trained.parsed_catalog.ids.to_pylist()])
    users = [names["user_id"][user] for user in trained.interactions.user_ids.to_pylist()]
    before = movies[rank_users(trained.ranker, trained.interactions)][np.argsort(users)]
    assert (before == after).mean() > 0.998


def test_diversity_keeps_the_best_movie_and_spreads_the_rest(trained):
    users, embeddings = (
        trained.interactions.take(np.arange(100)),
        trained.ranker.scorer.normalized_embeddings,
    )
    plain, diverse = (
        rank_users(p, users) for p in (trained.ranker, build_ranker(trained, diversity=0.6))
    )

    def sum_similarities(lists):
        return np.einsum("uid,ujd->", embeddings[lists], embeddings[lists])

    assert (plain[:, 0] == diverse[:, 0]).all()
    assert sum_similarities(diverse) < 0.85 * sum_similarities(plain)


def test_ranking_by_attraction_leaves_out_audience_and_trend(trained):
    ranker = build_ranker(trained, rank_by="attraction")
    user_batch = UserBatch.from_interactions(
        ranker.scorer, trained.interactions.take(np.arange(20))
    )
    rows = next(
        ranker.generate_rows(user_batch, Counter(), np.zeros(len(trained.parsed_catalog), bool))
    )
    assert not np.any([rows["audience_score"], rows["trend_score"]])
    assert (np.diff(rows["score"].to_numpy().reshape(20, 10)) <= 0).all()


def test_popular_movie_stays_listed_when_its_story_is_truncated(trained, arrays):
    before = rank_users(trained.ranker, trained.interactions)
    most_listed, rows = compute_exposure(before).argmax(), trained.dataset.movies.to_pylist()
    for row in rows:
        if row["movie_id"] == trained.parsed_catalog.ids[most_listed].as_py():
            row["story"] = short = row["story"].split(". ")[0] + "."
    parsed_catalog, _ = arrays(pa.Table.from_pylist(rows), trained.dataset.watches)
    scorer = build_scorer(
        trained.model, parsed_catalog, trained.interactions, trained.settings.score
    )
    ranker = replace(trained.ranker, scorer=scorer)
    user_batch = UserBatch.from_interactions(scorer, trained.interactions)
    after = ranker.rank(user_batch)
    assert (after == most_listed).sum() >= 0.95 * (before == most_listed).sum()
    shown = ranker.explainer.explain_lists(user_batch, np.where(after == most_listed, after, -1))[
        "sentences"
    ]
    assert {token["text"] for row in shown.to_pylist() for token in row} == {short}


@pytest.mark.parametrize("limit", [0.25, 0.1])
def test_max_exposure_binds(trained, limit):
    unlimited, limited = trained.ranker, build_ranker(trained, max_exposure=limit)
    assert compute_exposure(rank_users(unlimited, trained.interactions)).max() > 1.4 * limit
    assert compute_exposure(rank_users(limited, trained.interactions)).max() <= limit + 0.002


def test_retrieval_scores_equal_the_sum_of_the_parts(trained):
    scorer, interactions = trained.ranker.scorer, trained.interactions.take(np.arange(100))
    offsets = -sparse.random_array((100, len(scorer.catalog)), density=0.2, dtype=np.float32, rng=0)
    user_batch = UserBatch.from_users(
        scorer, Users.from_interactions(interactions), offsets.tocsr()
    )
    movies, scores, _ = score_candidates(scorer, user_batch, trained.ranker.shelves[0], 40)
    parts = compute_pair_scores(scorer, user_batch, np.arange(100).repeat(40), movies.ravel()).parts
    np.testing.assert_allclose(parts.sum(1), scores.ravel(), atol=1e-5)


def test_token_contributions_sum_to_their_part(trained):
    scorer = trained.ranker.scorer
    user_batch = UserBatch.from_interactions(scorer, trained.interactions.take(np.arange(100)))
    movies = trained.ranker.rank(user_batch)[:, 0]
    parts, starts, attributions = compute_pair_scores(
        scorer, user_batch, np.arange(100), movies, True
    )
    for level, (offsets, part) in enumerate(
        zip(get_level_offsets(scorer), (0, 0, 1, 2), strict=True)
    ):
        sizes = np.diff(offsets)[movies]
        sums = [
            attributions[start : start + size, 1].sum()
            for start, size in zip(starts[level], sizes, strict=True)
        ]
        np.testing.assert_allclose(sums, parts[:, part], atol=1e-3)


@pytest.mark.parametrize(("rating", "low", "high"), [(5, 0.5, 1), (1, 0, 0)])
def test_low_ratings_count_against_a_genre(trained, rating, low, high):
    genres = trained.dataset.movies.sort_by("movie_id")["genres"].to_pylist()
    horror = np.flatnonzero([each == ["Horror"] for each in genres])
    times = np.full(8, trained.interactions.newest_time)
    user = Interactions.from_plays(
        pa.array(["u"] * 8), horror[:8], times, np.full(8, float(rating))
    )
    assert low <= np.isin(rank_users(trained.ranker, user), horror).mean() <= high
