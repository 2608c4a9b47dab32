from dataclasses import replace

import numpy as np
import pytest

from mlam.evaluation import promotion
from mlam.evaluation.promotion import compare_with_champion, measure_list_change
from mlam.training.splits import split_forward, split_released
from mlam.training.train import train_model
from tests.evaluation.data import generate_data


@pytest.fixture(scope="module")
def data():
    return generate_data(users=800, movies=200, watches=16_000)


@pytest.fixture(scope="module")
def split(data):
    return split_forward(data[1], 0.9, 90)


@pytest.fixture(scope="module")
def good_model(data, split):
    return train_model(data[0].parsed_catalog, split.train, data[0].settings)[0]


@pytest.fixture(scope="module")
def bad_model(good_model):
    """As if trained on a feed whose movie ids were mixed up."""
    order = np.random.default_rng(0).permutation(len(good_model.movie_ids))
    return replace(good_model, movie_ids=[good_model.movie_ids[index] for index in order])


def test_only_less_accurate_challenger_is_regression(data, split, good_model, bad_model):
    def compare(challenger, champion):
        return compare_with_champion(*data, challenger, split, champion, split.train.newest_time)

    assert compare(bad_model, good_model).is_regression
    assert not compare(good_model, bad_model).is_regression
    assert not compare(good_model, good_model).is_regression


def test_losing_challenger_with_less_data_is_refitted_on_champions_data(
    data, split, good_model, bad_model
):
    earlier_split, champion_time = split_forward(data[1], 0.8, 180), split.cutoff_time.timestamp()
    comparison = compare_with_champion(*data, bad_model, earlier_split, good_model, champion_time)
    assert comparison.challenger_ndcg.value == pytest.approx(
        comparison.champion_ndcg.value, rel=0.02
    )
    assert not comparison.is_regression


@pytest.mark.parametrize("is_random", [False, True])
def test_held_out_watches_are_unseen_by_both_models(data, is_random):
    interactions = data[1]
    # Training may validate on a subset of the users.
    subset = interactions.take(np.arange(0, len(interactions), 2))
    validation = split_released(subset, 0) if is_random else split_forward(subset, 0.9)
    champion_time = np.quantile(interactions.times, 0.5)
    split = promotion._hold_out_unseen_watches(interactions, validation, champion_time)
    assert len(split.test.times) > 200
    assert split.test.times.min() > champion_time
    held_out = split.test.take(np.arange(0, len(interactions), 2))
    assert not validation.train.has(held_out.user_indices, held_out.movie_indices).any()
    assert not split.train.has(split.test.user_indices, split.test.movie_indices).any()


def test_no_comparison_without_watches_newer_than_champion(data, split, good_model):
    assert compare_with_champion(*data, good_model, split, good_model, data[1].newest_time) is None


def test_list_change_is_share_of_new_rows(data, good_model, bad_model):
    assert measure_list_change(*data, good_model, replace(good_model)) == 0
    assert measure_list_change(*data, bad_model, good_model) > 0.3
