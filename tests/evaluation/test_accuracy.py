"""Accuracy floors on synthetic data, a little below what the default model reaches."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from mlam.data.catalog import parse_catalog
from mlam.data.ids import find_indices
from mlam.datasets.synthetic import generate_dataset
from mlam.evaluation.baselines.item_knn import ITEM_KNN
from mlam.evaluation.baselines.popularity import TRENDING
from mlam.evaluation.baselines.regression import CONTENT_RIDGE, EASE
from mlam.evaluation.evaluator import CATALOGUE, K, evaluate_methods
from mlam.evaluation.model_ranker import MLAM, ModelRanker
from mlam.evaluation.report.methods import RANDOM
from tests.evaluation.data import END_DATE, build_first_fold, convert_dataset


@pytest.fixture(scope="module")
def dataset():
    return generate_dataset(end=END_DATE)


@pytest.fixture(scope="module")
def data(dataset):
    return convert_dataset(dataset)


@pytest.fixture(scope="module")
def forward_fold(data):
    return build_first_fold(data, "forward")


@pytest.fixture(scope="module")
def new_fold(data):
    return build_first_fold(data, "new")


@pytest.fixture(scope="module")
def lists(forward_fold):
    """[users, K] for every user."""
    return forward_fold.get_cached(MLAM).rank_movies(np.arange(len(forward_fold.train)), K)


def find_movies(fold, movie_ids):
    return find_indices(list(movie_ids), fold.context.parsed_catalog.ids)


def test_forward_accuracy_beats_best_baseline(forward_fold):
    results = evaluate_methods([forward_fold], [MLAM, TRENDING, ITEM_KNN, EASE]).methods
    model = results.pop(MLAM.name)
    assert model.ndcg.value > 0.19
    assert model.tail_ndcg.value > 0.15
    assert model.ndcg.value > 1.1 * max(result.ndcg.value for result in results.values())
    assert model.tail_ndcg.value > 1.5 * max(result.tail_ndcg.value for result in results.values())
    assert model.estimates[CATALOGUE]["overlap"].value < 3.5


def test_current_hit_is_in_far_more_lists_than_past_hits(dataset, forward_fold, lists):
    cutoff_date = np.datetime64(int(forward_fold.train.newest_time), "s").item().date()
    ages = np.array([(cutoff_date - peak_date).days for peak_date in dataset.hits.values()])
    exposure = np.array(
        [(lists == hit).any(1).mean() for hit in find_movies(forward_fold, dataset.hits)]
    )
    assert exposure[(ages >= 0) & (ages < 20)].max() > 0.7
    assert exposure[ages > 90].mean() < 0.03


def test_sequel_of_latest_watch_is_listed(dataset, forward_fold, lists):
    train, sequels = forward_fold.train, np.full(len(dataset.movies), -1)
    for parts in dataset.series:
        for previous, sequel in pairwise(find_movies(forward_fold, parts)):
            sequels[previous] = sequel
    latest_watches = train.where(train.later_watch_counts == 0)
    expected = sequels[latest_watches.movie_indices]
    user_mask = np.isin(expected, forward_fold.candidates)
    top_lists = lists[latest_watches.user_indices[user_mask], :3]
    assert user_mask.sum() > 30
    assert (top_lists == expected[user_mask, None]).any(1).mean() > 0.5


def test_lists_hold_users_own_niches(dataset, forward_fold, lists):
    niche_indices = np.full(len(dataset.movies), -1)
    for index, niche in enumerate(dataset.niches):
        niche_indices[find_movies(forward_fold, niche.movie_ids)] = index
    shares = [
        np.isin(niche_indices[movies], dataset.user_niches[user_id]).mean()
        for user_id, movies in zip(forward_fold.train.user_ids.to_pylist(), lists, strict=True)
    ]
    # Without the exact matches of either story or cast, this falls to about 0.21.
    assert np.mean(shares) > 0.25


def test_strongest_successor_and_co_watch_neighbour_follow_series(dataset, forward_fold):
    """Content also links a series, so the lists alone would not show that these signals broke."""
    model = forward_fold.get_cached(MLAM).scorer.model
    pairs = np.array([find_indices(list(parts[:2]), model.movie_ids) for parts in dataset.series])
    first_parts, sequels = pairs[(pairs >= 0).all(1)].T
    assert len(sequels) > 10
    for matrix in model.signals.successors, model.signals.co_watch:
        assert (matrix[first_parts].toarray().argmax(1) == sequels).mean() > 0.7


def test_new_movie_accuracy_matches_content_ridge_and_depends_on_content(new_fold):
    results = evaluate_methods([new_fold], (), [MLAM, CONTENT_RIDGE, RANDOM]).methods
    ndcg = results[MLAM.name].ndcg.value
    assert ndcg > 0.38
    assert ndcg > 0.92 * results[CONTENT_RIDGE.name].ndcg.value

    context, model = new_fold.context, new_fold.get_cached(MLAM).scorer.model
    movies, order = context.movies, np.random.default_rng(0).permutation(len(context.movies))
    for name in "story", "cast", "genres":
        movies = movies.set_column(movies.column_names.index(name), name, movies[name].take(order))
    context = replace(context, movies=movies, parsed_catalog=parse_catalog(movies))
    shuffled_fold = replace(new_fold, context=context, cache={})
    shuffled_fold.cache[MLAM] = ModelRanker.from_model(shuffled_fold, model)
    shuffled_ndcg = evaluate_methods([shuffled_fold], (), [MLAM]).methods[MLAM.name].ndcg.value
    assert shuffled_ndcg < 1.4 * results[RANDOM.name].ndcg.value
