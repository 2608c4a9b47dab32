"""From movies and watches to a model, with no Spark or MLflow."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mlam.data.catalog import Catalog
from mlam.data.interactions import Interactions
from mlam.data.users import Users
from mlam.errors import InputError
from mlam.model.gates import Gates
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.layout import MOVIE
from mlam.model.parameters import Model
from mlam.ranking.bounds import require_device
from mlam.ranking.candidates import Shelf
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import StatisticsCollector, find_reference_time, remove_bots
from mlam.ranking.top_k import rank_top_k
from mlam.ranking.user_batch import UserBatch
from mlam.settings import Settings
from mlam.training.content_regression import ContentFeatures
from mlam.training.examples import Examples
from mlam.training.gate_fitting import GateFit, GateTrainer
from mlam.training.metrics import compute_ndcg
from mlam.training.paper import train_paper
from mlam.training.signals import fit_signals
from mlam.training.splits import Split
from mlam.training.windows import build_windows
from mlam.training.word_vectors import WordVectors

_HYPERPARAMETERS = {
    "forward": Hyperparameters(regularization=4, content_prior=30, successor_half_life_days=90),
    "next": Hyperparameters(content_prior=30, recent_half_life=1.2),
    "random": Hyperparameters(
        regularization=1, content_regularization=1, content_prior=50, recent_half_life=0
    ),
}
# The weight of smooth NDCG beside the softmax loss. The best movies of a past window are not those
# of the next, so forward windows rely more on the softmax.
_NDCG_WEIGHTS = {"forward": 4.0, "next": 40.0, "random": 40.0}
# Fewer examples than this would make the gates worse than their initial values.
_MIN_EXAMPLES = 30
_MIN_COMPARISON_USERS = 30
_MAX_VALIDATION_USERS = 3000
# The share of the full training effort that then adds the validation users.
_FINAL_EFFORT = 0.25


class Validation(NamedTuple):
    """The fit before the final one. It has seen none of the watches in `split.test`."""

    kind: str
    user_count: int
    ndcg: float
    popularity_ndcg: float
    model: Model
    split: Split
    standard_error: float  # of the difference between the two NDCGs

    @property
    def lost(self) -> bool:
        """Whether it lost to popularity beyond noise. A handful of users can show nothing."""
        is_behind = self.ndcg < self.popularity_ndcg - 2 * self.standard_error
        return self.user_count >= _MIN_COMPARISON_USERS and is_behind


def train_model(
    parsed_catalog: Catalog,
    interactions: Interactions,
    settings: Settings,
    word_vectors: WordVectors | None = None,
) -> tuple[Model, Validation | None]:
    """Fit the gates on windows of `interactions`, then the signals on all of them.

    There is no validation for the paper preset, or where no user has watches to hold out.
    """
    interactions = _remove_outliers(interactions, len(parsed_catalog))
    seed, device = settings.train.seed, require_device(settings.device)
    if settings.train.preset == "paper":
        model = train_paper(
            parsed_catalog, interactions, settings.paper, word_vectors, seed, device
        )
        return model, None
    kind, windows = build_windows(interactions, len(parsed_catalog), settings.train.tune_for, seed)
    windows = [window for window in windows if len(window.test_user_indices)]
    gates, features = (
        Gates.create_initial(seed),
        ContentFeatures.from_catalog(parsed_catalog, word_vectors),
    )
    fit = partial(
        fit_signals,
        features,
        hyperparameters=_HYPERPARAMETERS[kind],
        gates=gates,
        seed=seed,
        device=device,
    )
    if kind == "random":
        interactions = replace(
            interactions, times=interactions.times * np.nan, first_play_times=None
        )
    model = fit(interactions)
    if not windows:
        return model, None
    scorers = (
        _build_window_scorer(fit(window.train), model, features.catalog, window)
        for window in windows
    )
    latest = next(scorers)
    examples = [Examples.from_window(latest, windows[0], seed)]
    examples += [
        Examples.from_window(scorer, window, seed)
        for scorer, window in zip(scorers, windows[1:], strict=True)
    ]
    rows = [np.arange(len(each.user_indices)) for each in examples]
    trainer = GateTrainer(examples, gates, _NDCG_WEIGHTS[kind], seed, device)
    has_enough = sum(map(len, rows)) >= _MIN_EXAMPLES
    # Half of the latest window's users validate, or the ones that had no place among the examples.
    fitted_rows = rows[0][: len(windows[0].test_user_indices) // 2]
    validation_fit = trainer.fit([fitted_rows, *rows[1:]], has_enough)
    final_fit = trainer.fit(rows, has_enough * _FINAL_EFFORT)
    held_out_mask = ~np.isin(windows[0].test.user_indices, examples[0].user_indices[fitted_rows])
    split = replace(windows[0], test=windows[0].test.where(held_out_mask))
    latest = replace(
        latest, base=replace(latest.base, model=_apply_fit(latest.model, validation_fit))
    )
    return _apply_fit(model, final_fit), _validate(kind, latest, split)


def _remove_outliers(interactions: Interactions, movie_count: int) -> Interactions:
    """Drop bots, watches dated days after all others, and then users with no watches."""
    without_bots = remove_bots(interactions, movie_count)
    interactions = without_bots if len(without_bots.times) else interactions
    interactions = interactions.where(~(interactions.times > find_reference_time(interactions)))
    if not len(interactions.times):
        raise InputError("There are no watches of the catalog's movies to train on.")
    return interactions.take(np.flatnonzero(interactions.counts))


def _build_window_scorer(
    model: Model, final_model: Model, catalog: Catalog, window: Split
) -> Scorer:
    """Return a scorer as of the window's start, with counts on the scale of `final_model`."""
    if model.signals and final_model.signals:
        totals = final_model.signals.activity_totals
        model = replace(model, signals=replace(model.signals, activity_totals=totals))
    activity = StatisticsCollector.from_model(model, catalog.ids).count(window.train)
    return replace(Scorer.from_model(model, catalog), activity=activity)


def _apply_fit(model: Model, fit: GateFit) -> Model:
    filter_map = model.filter_map.copy()
    filter_map[:, : MOVIE * model.embedding_size] *= fit.attention_factor
    attention = model.hyperparameters.attention * fit.attention_factor
    hyperparameters = replace(model.hyperparameters, attention=attention)
    return replace(model, gates=fit.gates, filter_map=filter_map, hyperparameters=hyperparameters)


def _validate(kind: str, scorer: Scorer, split: Split) -> Validation:
    users = split.test_user_indices[:: len(split.test_user_indices) // _MAX_VALIDATION_USERS + 1]
    train, test = Users.from_interactions(split.train.take(users)), split.test.take(users)
    shelf = Shelf.from_indices(np.flatnonzero(scorer.watcher_counts))
    lists = rank_top_k(scorer, UserBatch.from_users(scorer, train), shelf, 10, 30)
    popular_lists = _rank_by_popularity(scorer.watcher_counts, train.interactions, 10)
    ndcgs, popular_ndcgs = (compute_ndcg(each, test) for each in (lists, popular_lists))
    error = float((ndcgs - popular_ndcgs).std() / np.sqrt(len(users)))
    means = float(ndcgs.mean()), float(popular_ndcgs.mean())
    return Validation(kind, len(users), *means, scorer.model, split, error)


def _rank_by_popularity(counts: np.ndarray, interactions: Interactions, k: int) -> np.ndarray:
    """Return [users, up to k]: the most watched movies that each user has not seen, or -1."""
    length = min(k + interactions.counts.max(), np.count_nonzero(counts))
    movies = np.argsort(-counts, kind="stable")[:length]
    seen_mask = interactions.matrix(len(counts)).astype(bool)[:, movies].toarray()
    columns = np.argsort(seen_mask, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(seen_mask, columns, 1), -1, movies[columns])
