"""Compares a newly trained model, the challenger, with the champion."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlam.data.ids import find_indices
from mlam.data.interactions import Interactions
from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.evaluator import K
from mlam.evaluation.folds import EvaluationContext, Fold, sample_evenly
from mlam.evaluation.model_ranker import ModelRanker
from mlam.model.parameters import Model
from mlam.training.metrics import compute_ndcg
from mlam.training.splits import Split, split_at_time
from mlam.training.train import train_model

MIN_COMPARED_USERS = 100
MAX_COMPARED_USERS = 3000
# Retraining on the same data moves NDCG by about this much, so a smaller loss does not block.
NDCG_TOLERANCE = 0.03
# Training data has collapsed if its users or watches fall below this share of the champion's.
MIN_DATA_SHARE = 0.5
LIST_CHANGE_USERS = 1000


class ChampionComparison(NamedTuple):
    """NDCG@10 of both models, for the same users, on watches that neither was trained on."""

    challenger_ndcg: Estimate
    champion_ndcg: Estimate

    @property
    def is_regression(self) -> bool:
        """Whether the challenger's loss is both significant and larger than `NDCG_TOLERANCE`."""
        difference = self.challenger_ndcg - self.champion_ndcg
        tolerance = NDCG_TOLERANCE * self.champion_ndcg.value
        return difference.interval[1] < 0 and difference.value < -tolerance


def compare_with_champion(
    context: EvaluationContext,
    interactions: Interactions,
    validation_model: Model,
    validation_split: Split,
    champion: Model,
    champion_time: float,
) -> ChampionComparison | None:
    """Return None if fewer than `MIN_COMPARED_USERS` users have a watch that is new to both.

    Both models score from the same histories and statistics.

    Args:
        interactions: All the challenger's training data.
        validation_model: The challenger as fitted to `validation_split.train`.
        champion_time: The end of the champion's training data, in seconds since 1970.
    """
    split = _hold_out_unseen_watches(interactions, validation_split, champion_time)
    context = replace(context, max_test_users=MAX_COMPARED_USERS)
    fold = Fold.from_split(context, "promotion", split)
    user_indices = fold.test_user_indices
    if len(user_indices) < MIN_COMPARED_USERS:
        return None

    def measure_model(model: Model) -> Estimate:
        lists = ModelRanker.from_model(fold, model).rank_movies(user_indices, K)
        return Estimate.from_values(compute_ndcg(lists, fold.expected, K), user_indices)

    comparison = ChampionComparison(measure_model(validation_model), measure_model(champion))
    has_less_data = len(validation_split.train.movie_indices) < len(fold.train.movie_indices)
    if comparison.is_regression and has_less_data:
        # The validation fit lacks watches that the champion has seen. That may explain the loss,
        # so a fit on equal data decides.
        model, _ = train_model(
            context.parsed_catalog, fold.train, context.settings, context.word_vectors
        )
        return comparison._replace(challenger_ndcg=measure_model(model))
    return comparison


def find_data_collapse(
    metrics: Mapping[str, float], champion_metrics: Mapping[str, float]
) -> str | None:
    """Return "users" or "watches" if it is below `MIN_DATA_SHARE` of the champion's."""
    names = (
        name
        for name in ("users", "watches")
        if metrics[name] < MIN_DATA_SHARE * champion_metrics.get(name, 0)
    )
    return next(names, None)


def measure_list_change(
    context: EvaluationContext, interactions: Interactions, challenger: Model, champion: Model
) -> float:
    """Return the share of the challenger's top-K rows that the champion's lists lack."""
    fold = Fold.from_split(context, "promotion", Split(interactions, interactions))
    user_indices = sample_evenly(np.flatnonzero(interactions.counts), LIST_CHANGE_USERS)
    new_lists, old_lists = (
        ModelRanker.from_model(fold, model).rank_movies(user_indices, K)
        for model in (challenger, champion)
    )
    changed_mask = (new_lists[:, :, None] != old_lists[:, None]).all(2) & (new_lists >= 0)
    return float(changed_mask.sum() / max((new_lists >= 0).sum(), 1))


def _hold_out_unseen_watches(
    interactions: Interactions, validation_split: Split, champion_time: float
) -> Split:
    """Hold out the watches of `validation_split.test` that are later than `champion_time`."""
    held_out = validation_split.test
    user_indices = find_indices(interactions.user_ids, held_out.user_ids)[interactions.user_indices]
    test_mask = held_out.has(user_indices, interactions.movie_indices) & (user_indices >= 0)
    test_mask &= interactions.first_times > champion_time
    test = interactions.where(test_mask)
    if not validation_split.cutoff_time:
        return Split(interactions.where(~test_mask), test)
    cutoff_time = max(validation_split.cutoff_time.timestamp(), champion_time)
    return replace(split_at_time(interactions, cutoff_time), test=test)
