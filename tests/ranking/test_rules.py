"""The serving rules together, through the ranker that every caller uses."""

import datetime as dt
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import Interactions
from mlam.data.users import Impressions, Users
from mlam.explanation.ranker import ExplainingRanker
from mlam.ranking.candidates import build_candidate_sets
from mlam.ranking.pair_scores import compute_pair_scores
from mlam.ranking.statistics import sample_users
from mlam.storage.schemas import load_schema

RUN_DATE = dt.date(2026, 6, 1)
DAY = dt.timedelta(days=1)


def build_table(kind, rows):
    return pa.Table.from_pylist(rows, load_schema(kind).arrow)


def build_ranker(trained, promotions=(), sample=None, **settings):
    return ExplainingRanker.calibrate(
        trained.ranker.scorer,
        trained.ranker.shelves,
        sample_users(trained.interactions),
        trained.settings.score.model_copy(update=settings),
        run_date=RUN_DATE,
        promotions=build_table("promotions", list(promotions)),
        promotion_sample=sample,
        exact=True,
    )


def generate_table(ranker, users, counters):
    listed_mask = np.zeros(len(ranker.scorer.catalog), bool)
    tables = ranker.generate_rows(ranker.build_batch(users), counters, listed_mask)
    return [row for table in tables for row in table.to_pylist()]


@pytest.fixture(scope="module")
def users(trained):
    return Users.from_interactions(trained.interactions.take(np.arange(300)))


@pytest.fixture(scope="module")
def niche_index(trained):
    return int(np.argsort(trained.ranker.scorer.watcher_counts)[len(trained.parsed_catalog) // 2])


def test_promotion_reaches_the_eligible_users_whom_it_attracts_most(trained, users, niche_index):
    users = replace(users, segments=pa.array(["UK", "fr"] * 150))
    movie_id = trained.parsed_catalog.ids[niche_index].as_py()
    promotions = [
        {"movie_id": movie_id, "reach": 0.3, "segment": "uk "},
        {"movie_id": movie_id, "reach": 1, "available_until": RUN_DATE - DAY},
        {"movie_id": "unknown", "reach": 1},
    ]
    ranker = build_ranker(trained, promotions, users)
    batch, user_indices = ranker.build_batch(users), np.arange(len(users))
    lists, promoted_mask = ranker.rank_with_promotions(batch)
    movie_indices = np.full(len(users), niche_index)
    eligible_mask = (user_indices % 2 == 0) & ~users.interactions.has(user_indices, movie_indices)
    selected_mask = promoted_mask.any(1)
    assert set(lists[promoted_mask]) == {niche_index}
    assert not (selected_mask & ~eligible_mask).any()
    assert selected_mask.sum() == pytest.approx(0.3 * eligible_mask.sum(), abs=3)
    scores = compute_pair_scores(ranker.scorer, batch, user_indices, movie_indices).parts.sum(1)
    personal_mask = eligible_mask & batch.personal_mask
    assert (
        scores[personal_mask & selected_mask].min() > scores[personal_mask & ~selected_mask].max()
    )
    organic_lists = build_ranker(trained).rank(batch)
    assert (lists[:, :-1] == organic_lists[:, :-1]).all()
    assert (lists == organic_lists)[~selected_mask].all()


def test_promotion_reaches_its_share_of_users_without_watches(trained, niche_index):
    unknown = np.full(600, np.nan)
    user_ids = pa.array([str(number) for number in range(600)])
    users = Users.from_interactions(
        Interactions.from_plays(user_ids, np.full(600, -1), unknown, unknown)
    )
    movie_id = trained.parsed_catalog.ids[niche_index].as_py()
    ranker = build_ranker(trained, [{"movie_id": movie_id, "reach": 0.25}])
    rows = generate_table(ranker, users, counters := Counter())
    promoted_ids = [row["movie_id"] for row in rows if row["reason_type"] == "promoted"]
    assert set(promoted_ids) == {movie_id}
    assert len(promoted_ids) == counters["promoted_rows"] == pytest.approx(150, abs=35)


def test_promotions_take_at_most_half_of_a_list(trained, users):
    movie_ids = trained.parsed_catalog.ids[:40].to_pylist()
    ranker = build_ranker(trained, [{"movie_id": movie_id, "reach": 1} for movie_id in movie_ids])
    _, promoted_mask = ranker.rank_with_promotions(ranker.build_batch(users.take(np.arange(20))))
    assert promoted_mask.sum(1).tolist() == [5] * 20


def test_promotion_of_a_movie_that_is_not_on_the_shelf_changes_nothing(trained, users, niche_index):
    movie_id = trained.parsed_catalog.ids[niche_index].as_py()
    ranker = build_ranker(trained, [{"movie_id": movie_id, "reach": 1}])
    batch, movie_indices = (
        ranker.build_batch(users.take(np.arange(5))),
        np.arange(len(trained.parsed_catalog)),
    )
    for movie_mask in movie_indices != niche_index, movie_indices < 0:
        restricted = replace(ranker, shelves=[ranker.shelves[0].restrict_to(movie_mask)])
        assert (restricted.rank(batch) == replace(restricted, promotions=None).rank(batch)).all()


def test_repeated_impressions_lower_the_trend_part_only(trained, users):
    ranker, users = build_ranker(trained), users.take(np.arange(20))
    before = generate_table(ranker, users, Counter())
    top_indices = ranker.rank(ranker.build_batch(users))[:, 0]
    start_time = dt.datetime.combine(RUN_DATE, dt.time(), dt.UTC).timestamp()
    user_indices, days = np.divmod(np.arange(10 * 7), 7)
    times = start_time - (days + 1) * 86_400
    impressions = Impressions.from_rows(20, user_indices, top_indices[user_indices], times)
    shown_users = replace(users, impressions=impressions)
    batch = ranker.build_batch(shown_users)
    assert (ranker.rank(batch)[:10, 0] != top_indices[:10]).sum() >= 8
    after = generate_table(ranker, shown_users, Counter())
    assert [row["movie_id"] for row in after[100:]] == [row["movie_id"] for row in before[100:]]
    plain_parts, discounted_parts = (
        compute_pair_scores(ranker.scorer, user_batch, np.arange(10), top_indices[:10]).parts
        for user_batch in (ranker.build_batch(users), batch)
    )
    discount = ranker.settings.impressions.discount * (np.exp2(-np.arange(7) / 7).sum() - 1)
    np.testing.assert_allclose(
        plain_parts - discounted_parts, [[0, 0, 0, 0, discount]] * 10, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(8))
def test_no_combination_of_rules_shows_or_names_an_excluded_movie(trained, seed):
    rng = np.random.default_rng(seed)
    catalog, user_count = trained.ranker.scorer.catalog, 40
    movie_ids, movie_count = catalog.ids.to_pylist(), len(catalog)
    ratings = rng.choice([0, 7, 13, 18, np.nan], movie_count, p=[0.005, 0.295, 0.3, 0.2, 0.2])
    withdrawn_mask = rng.random(movie_count) < 0.1
    release_days = rng.integers(-60, 5, movie_count)
    movies = [
        {"movie_id": movie_id, "withdrawn": withdrawn, "available_from": RUN_DATE + days * DAY}
        for movie_id, withdrawn, days in zip(
            movie_ids, withdrawn_mask, release_days.tolist(), strict=True
        )
    ]
    windows = [
        {
            "movie_id": movie_id,
            "segment": segment,
            "available_until": RUN_DATE + int(rng.integers(-1, 2)) * DAY,
        }
        for movie_id in movie_ids
        for segment in ("UK", "fr ", None)
        if rng.random() < 0.3
    ]
    promotions = [
        {
            "movie_id": str(movie_id),
            "reach": rng.choice([0.5, 1]),
            "segment": rng.choice(["uk", None]),
        }
        for movie_id in rng.choice(movie_ids, 12)
    ]
    interactions = trained.interactions.take(np.sort(rng.choice(300, user_count, replace=False)))
    interactions = interactions.where(interactions.user_indices % 10 > 0)  # fallback users
    blocked_indices, blocked_movies = np.nonzero(rng.random((user_count, movie_count)) < 0.3)
    unknown = np.full(len(blocked_indices), np.nan)
    users = replace(
        Users.from_interactions(interactions),
        segments=pa.array(rng.choice(["uk", " FR", "de", None], user_count), pa.string()),
        age_limits=rng.choice([0, 7, 15, np.nan], user_count),
        blocked=Interactions.from_plays(
            interactions.user_ids.take(blocked_indices), blocked_movies, unknown, unknown
        ),
    )
    scorer = replace(
        trained.ranker.scorer,
        base=replace(trained.ranker.scorer.base, catalog=replace(catalog, age_ratings=ratings)),
    )
    availability = build_table("availability", windows) if seed % 4 else None
    ranker = ExplainingRanker.calibrate(
        scorer,
        build_candidate_sets(
            build_table("movies", movies), availability, scorer.watcher_counts, RUN_DATE, 30
        ),
        None,
        trained.settings.score.model_copy(update={"diversity": 0.5 * (seed % 2)}),
        run_date=RUN_DATE,
        promotions=build_table("promotions", promotions),
        promotion_sample=users,
    )
    ranker = replace(ranker, candidate_counts=[60, 60])
    rows = generate_table(ranker, users, counters := Counter())
    assert counters["promoted_rows"] > 0
    assert counters["short_lists"] + counters["users_skipped"] > 0
    assert any(row["because_watched"] for row in rows)

    open_pairs = {
        (window["movie_id"], window["segment"] and window["segment"].strip().lower())
        for window in windows
        if window["available_until"] >= RUN_DATE
    }
    index_by_user = {
        user_id: index for index, user_id in enumerate(interactions.user_ids.to_pylist())
    }
    index_by_movie = {movie_id: index for index, movie_id in enumerate(movie_ids)}
    blocked_pairs = set(zip(blocked_indices.tolist(), blocked_movies.tolist(), strict=True))
    seen_pairs = set(
        zip(interactions.user_indices.tolist(), interactions.movie_indices.tolist(), strict=True)
    )
    for row in rows:
        user, movie = index_by_user[row["user_id"]], index_by_movie[row["movie_id"]]
        segment, limit = users.segments[user].as_py(), users.age_limits[user]
        segments = {None, segment and segment.strip().lower()}
        assert availability is None or {(row["movie_id"], name) for name in segments} & open_pairs
        assert not withdrawn_mask[movie]
        assert release_days[movie] <= 0
        assert (user, movie) not in seen_pairs
        named_ids = [watch["movie_id"] for watch in row["because_watched"]]
        named_ids.append((row.get("reason_parts") or {}).get("movie_id"))
        for index in [movie, *(index_by_movie[movie_id] for movie_id in named_ids if movie_id)]:
            assert (user, index) not in blocked_pairs
            assert np.isnan(limit) or ratings[index] <= limit
