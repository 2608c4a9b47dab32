from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.evaluation import model_ranker
from mlam.evaluation.baselines.popularity import TRENDING, fit_trending
from mlam.evaluation.evaluator import (
    CATALOGUE,
    K,
    evaluate_methods,
    measure_lists,
    measure_tail_ndcg,
)
from mlam.evaluation.folds import FORWARD_QUANTILES, HEAD_MOVIE_COUNT, REPLAY_DAYS, iter_folds
from mlam.evaluation.sampled import SampledPools
from mlam.training.metrics import compute_ndcg
from tests.evaluation.data import build_first_fold, generate_data


@pytest.fixture(scope="module")
def data():
    return generate_data(users=600, movies=120, watches=12_000)


@pytest.fixture(scope="module")
def fold(data):
    return build_first_fold(data, "forward")


def test_sampled_metrics_match_worked_example():
    # By score, one user's pool is miss, hit, hit, miss, and the other's is five misses, hit.
    positive_mask = np.array([1, 0, 1, 0, 1, 0, 0, 0, 0, 0], bool)
    pools = SampledPools(np.repeat([0, 1], [4, 6]), np.arange(10), positive_mask)
    metrics = pools.compute_metrics(np.array([3, 4, 2, 1, 0, 1, 2, 3, 4, 5.0]))
    assert metrics["map_at_5"] == pytest.approx([(1 / 2 + 2 / 3) / 2, 0])
    assert metrics["map_at_20"] == pytest.approx([(1 / 2 + 2 / 3) / 2, 1 / 6])
    assert metrics["mrr_at_5"] == pytest.approx([1 / 2, 0])
    assert metrics["mrr_at_20"] == pytest.approx([1 / 2, 1 / 6])
    assert metrics["recall_at_10"] == pytest.approx([1, 1])


def test_new_split_pool_holds_positives_and_ten_unwatched_negatives_each(data):
    fold = build_first_fold(data, "new")
    pools = SampledPools.from_fold(fold)
    assert np.bincount(pools.row_indices).tolist() == (11 * fold.expected.counts).tolist()
    assert fold.expected.has(pools.row_indices, pools.movie_indices)[pools.positive_mask].all()
    assert not fold.watcher_counts[pools.movie_indices].any()


def test_forward_fold_has_only_available_candidates_and_earlier_watches(data):
    context, interactions = data
    launch_dates = context.movies["available_from"].to_numpy()
    folds = iter_folds(context, "forward", interactions)
    for fold, quantile in zip(folds, FORWARD_QUANTILES, strict=True):
        cutoff_time = np.quantile(interactions.times, quantile)
        available = np.flatnonzero(launch_dates <= np.datetime64(int(cutoff_time), "s"))
        assert fold.candidates.tolist() == available.tolist()
        assert len(available) < len(launch_dates)
        assert fold.train.times.max() <= cutoff_time < fold.test.times.min()
        assert set(fold.test.movie_indices) <= set(available)


def test_rewatch_after_cutoff_is_not_held_out(data):
    context, interactions = data
    # Each watch is played again ten days later.
    replayed = Interactions.from_plays(
        pa.concat_arrays([interactions.user_ids.take(interactions.user_indices)] * 2),
        np.tile(interactions.movie_indices, 2),
        np.r_[interactions.times, interactions.times + 10 * SECONDS_PER_DAY],
        np.tile(interactions.ratings, 2),
    )
    expected, actual = (build_first_fold((context, x), "forward") for x in (interactions, replayed))
    assert actual.test.movie_indices.tolist() == expected.test.movie_indices.tolist()
    assert actual.train.movie_indices.tolist() == expected.train.movie_indices.tolist()
    assert actual.train.newest_time < actual.test.first_times.min()


def test_replay_trains_once_and_scores_each_day_with_new_watches_and_movies(data):
    context, interactions = data
    folds = list(iter_folds(context, "replay", interactions))
    days = [set(fold.test.times // SECONDS_PER_DAY) for fold in folds]
    assert days == [{min(days[0]) + index} for index in range(REPLAY_DAYS)]
    launches = np.setdiff1d(folds[-1].candidates, folds[0].candidates)
    first, last = (model_ranker.MLAM(fold).scorer for fold in (folds[0], folds[-1]))
    assert last.model is first.model
    launch_ids = context.parsed_catalog.ids.take(launches).to_pylist()
    assert set(launch_ids).isdisjoint(pa.array(last.model.movie_ids).to_pylist())
    assert first.watcher_counts[launches].sum() == 0 < last.watcher_counts[launches].sum()


def test_tail_ndcg_equals_ndcg_without_head_candidates(fold):
    ages = (fold.train.newest_time - fold.train.times) / SECONDS_PER_DAY
    decayed_counts = np.bincount(fold.train.movie_indices, 0.5 ** (ages / 10))
    tail = fold.restrict_to(np.setdiff1d(fold.candidates, np.argsort(-decayed_counts)[:20]))
    tail_lists = fit_trending(tail, 30).rank_movies(tail.test_user_indices, K)
    lists = fit_trending(fold, 30).rank_movies(fold.test_user_indices, K + HEAD_MOVIE_COUNT)
    actual = measure_tail_ndcg(fold, lists)
    assert actual.value == pytest.approx(compute_ndcg(tail_lists, tail.expected).mean())
    assert actual.count == len(tail_lists) < len(lists)


def test_overlap_counts_movies_shared_by_two_lists(fold):
    lists = np.tile(np.arange(K), (len(fold.test_user_indices), 1))
    assert measure_lists(fold, lists)["overlap"].value == K
    lists[::2, 5:] += K
    assert measure_lists(fold, lists)["overlap"].value == pytest.approx(7.5, abs=0.01)


def test_baseline_gets_best_setting_for_each_metric(fold):
    def evaluate_settings(settings):
        method = replace(TRENDING, settings=settings)
        return evaluate_methods([fold], [method]).methods[method.name]

    results = [evaluate_settings([setting]) for setting in TRENDING.settings]
    best = evaluate_settings(TRENDING.settings)
    for metric in "ndcg_at_10", "tail_ndcg_at_10":
        values = [result.estimates[CATALOGUE][metric].value for result in results]
        assert best.estimates[CATALOGUE][metric].value == max(values) > min(values)
