from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.model.layout import CO_WATCH, SUCCESSOR
from mlam.model.user_embeddings import compute_rating_scale
from mlam.ranking.nightly import build_scorer, export_activity, restore_activity
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import StatisticsCollector
from mlam.ranking.top_k import rank_top_k
from mlam.ranking.user_batch import UserBatch
from mlam.storage.schemas import load_schema
from mlam.training.content_regression import ContentFeatures
from mlam.training.signals import fit_signals


def rank_users(trained, scorer):
    user_batch = UserBatch.from_interactions(scorer, trained.interactions.take(np.arange(500)))
    return rank_top_k(scorer, user_batch, trained.ranker.shelves[0], 10, 30)


@pytest.fixture(scope="module")
def launches(trained):
    """Twenty popular movies, and a model that was trained without any of their watches."""
    movie_indices = np.argsort(-trained.ranker.scorer.watcher_counts)[30:50]
    earlier = trained.interactions.where(
        ~np.isin(trained.interactions.movie_indices, movie_indices)
    )
    features = ContentFeatures.from_catalog(trained.parsed_catalog, None)
    model = fit_signals(features, earlier, trained.model.hyperparameters, trained.model.gates)
    scorer = build_scorer(
        model, trained.parsed_catalog, trained.interactions, trained.settings.score
    )
    return movie_indices, scorer


def test_statistics_of_partitions_sum_to_those_of_the_whole(trained, launches):
    interactions = trained.interactions
    collector = StatisticsCollector.from_model(launches[1].model, trained.parsed_catalog.ids)
    whole, first, second, empty = (
        collector.collect(interactions.take(np.arange(len(interactions))[rows]))
        for rows in (slice(None), slice(0, None, 2), slice(1, None, 2), slice(0))
    )
    total = empty + first + second
    assert total.reference_time == whole.reference_time == interactions.newest_time
    np.testing.assert_allclose(total.activity.counts, whole.activity.counts, atol=1e-6)
    np.testing.assert_equal(total.activity.earliest_times, whole.activity.earliest_times)
    assert total.sample.typical.user_ids == whole.sample.typical.user_ids
    assert total.launch_watchers.user_ids == whole.launch_watchers.user_ids
    assert len(whole.launch_watchers) > 100


def test_first_watchers_give_a_launch_the_signals_of_retraining(trained, launches):
    movie_indices, scorer = launches
    retrained = trained.ranker.scorer
    for signal in CO_WATCH, SUCCESSOR:
        actual, expected = (
            each.neighbors[signal][movie_indices].toarray() for each in (scorer, retrained)
        )
        assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.7

    def score_launches(each):
        user_batch = UserBatch.from_interactions(each, trained.interactions.take(np.arange(500)))
        return (
            user_batch.user_embeddings.vectors @ each.encoded.movie_embeddings[movie_indices].T
        ).ravel()

    scorers = retrained, scorer, replace(scorer, launch_update=None)
    _, updated, content_only = np.corrcoef([score_launches(each) for each in scorers])[0]
    assert updated > content_only + 0.05


def test_stored_activity_reproduces_the_lists(trained, launches):
    _, scorer = launches
    table = load_schema("trends").conform(export_activity(scorer))
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    fresh = Scorer.from_model(scorer.model, trained.parsed_catalog)
    restored = restore_activity(fresh, shuffled, trained.settings.score)
    assert restored.launch_update
    np.testing.assert_equal(rank_users(trained, restored), rank_users(trained, scorer))


@pytest.mark.parametrize(("outlier", "min_share"), [("late", 1), ("early", 0.99), ("bot", 1)])
def test_one_outlier_moves_neither_the_clock_nor_the_lists(trained, outlier, min_share):
    scorer, newest_time = trained.ranker.scorer, trained.interactions.newest_time
    movies = np.arange(len(scorer.catalog))
    if outlier != "bot":
        movies = np.array([np.bincount(rank_users(trained, scorer).ravel()).argmax()])
    time = {"late": newest_time + 20 * SECONDS_PER_DAY, "early": 0.0, "bot": newest_time}[outlier]
    times = np.full(len(movies), time)
    added = Interactions.from_plays(pa.repeat("z", len(movies)), movies, times, times * np.nan)
    changed = build_scorer(
        trained.model,
        trained.parsed_catalog,
        trained.interactions.joined(added),
        trained.settings.score,
    )
    assert changed.activity.time == newest_time
    assert (rank_users(trained, changed) == rank_users(trained, scorer)).mean() >= min_share


def test_stray_rating_keeps_the_rating_scale(trained):
    ratings = trained.interactions.ratings.copy()
    ratings[0] = 10
    actual = compute_rating_scale(replace(trained.interactions, ratings=ratings))
    np.testing.assert_allclose(actual, trained.model.rating_scale, atol=1e-3)
