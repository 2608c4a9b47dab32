"""The contract that every method keeps, and the baselines against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mlam.evaluation.baselines import BASELINES, regression
from mlam.evaluation.baselines.als import SPARK_ALS
from mlam.evaluation.baselines.item_knn import fit_item_knn
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.rankers import select_top_columns
from mlam.evaluation.report.findings import REPORT_METHODS
from tests.evaluation.data import build_first_fold, generate_data

GROUPS = [[MLAM], *BASELINES.values(), *REPORT_METHODS.values()]
METHODS = {method.name: method for group in GROUPS for method in group}


@pytest.fixture(scope="module")
def fold():
    return build_first_fold(generate_data(users=200, movies=80, watches=4000), "forward")


@pytest.mark.parametrize("name", METHODS)
def test_lists_hold_best_scored_unwatched_candidates(fold, name, request):
    if name == SPARK_ALS.name:
        request.getfixturevalue("spark")
    ranker, users, candidates = (
        fold.get_cached(METHODS[name]),
        fold.test_user_indices[::3],
        fold.candidates,
    )
    all_pairs = np.repeat(users, len(candidates)), np.tile(candidates, len(users))
    scores = ranker.score_pairs(*all_pairs).reshape(len(users), -1)
    assert np.isfinite(scores).all()
    assert scores.std(1).min() > 0
    scores[fold.train.has(users[:, None], candidates)] = -np.inf
    sorted_scores = -np.sort(-scores)
    # 100 is more than the catalogue holds.
    for k in 3, 100:
        for row, movies in enumerate(ranker.rank_movies(users, k)):
            count = min(k, np.isfinite(sorted_scores[row]).sum())
            assert (movies[count:] == -1).all()
            assert len(set(movies[:count]) & set(candidates)) == count
            listed_scores = scores[row, np.searchsorted(candidates, movies[:count])]
            assert listed_scores == pytest.approx(sorted_scores[row, :count], abs=1e-4)


def test_select_top_columns_breaks_ties_by_column():
    scores = np.array([[1, 1, 1, 2, 1], [0, 3, 3, 0, 3.0]])
    assert select_top_columns(scores, 3)[0].tolist() == [[3, 0, 1], [1, 2, 4]]


def test_item_knn_matches_dense_definition(fold):
    train, movie_count = fold.train, len(fold.watcher_counts)
    weights = 0.5 ** ((train.newest_time - train.times) / 86_400 / 90)
    watches = train.matrix(
        movie_count, np.sqrt(weights / train.counts[train.user_indices])
    ).toarray()
    totals = (watches**2).sum(0)
    similarities = watches.T @ watches * (1 - np.eye(movie_count))
    similarities /= np.outer(totals**0.7, totals**0.3) + np.median(totals[totals > 0])
    similarities[similarities < np.sort(similarities)[:, -5, None]] = 0
    expected = train.matrix(movie_count, 0.5 ** (train.later_watch_counts / 2)) @ similarities
    ranker = fit_item_knn(fold, 5, 2, half_life_days=90, user_exponent=1, alpha=0.3)
    actual = ranker.score_users(np.arange(len(train)))
    assert actual == pytest.approx(expected[:, fold.candidates], abs=1e-4)


@pytest.mark.parametrize("popularity_rank", [0, 40])
def test_ease_regresses_each_movie_on_other_predictors(fold, popularity_rank):
    order = np.argsort(-fold.watcher_counts, kind="stable")
    movie, predictors = order[popularity_rank], regression.select_most_watched(fold, 30)
    assert set(predictors) == set(order[:30])
    fold = replace(fold, cache={regression.select_predictors: predictors})
    watches = fold.matrix.toarray()
    features = watches[:, predictors[predictors != movie]]
    ridge = Ridge(regression.get_ease_penalty(fold, 2), fit_intercept=False)
    expected = ridge.fit(features, watches[:, movie]).predict(features)
    pairs = np.arange(len(watches)), np.full(len(watches), movie)
    assert regression.fit_ease(fold, 2).score_pairs(*pairs) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("is_watched", [True, False])
def test_content_ridge_predicts_each_movie_from_other_watched_movies(fold, is_watched):
    fold = fold.restrict_to(np.arange(len(fold.watcher_counts)))
    features = regression.build_content_features(fold).toarray()
    features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
    training_mask, users = fold.watcher_counts > 0, fold.test_user_indices
    movie = np.flatnonzero(training_mask == is_watched)[0]
    training_mask[movie] = False
    targets = fold.matrix[users].toarray().T[training_mask]
    ridge = Ridge(3, fit_intercept=False).fit(features[training_mask], targets)
    actual = regression.fit_content_ridge(fold, 3).score_pairs(users, np.full(len(users), movie))
    assert actual == pytest.approx(ridge.predict(features[[movie]])[0], abs=1e-4)
