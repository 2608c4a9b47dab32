"""MLAM as a `Ranker`: trained as by `mlam train`, and ranked as by `mlam score`."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mlam.data.catalog import parse_catalog
from mlam.data.users import Users
from mlam.evaluation.folds import Fold
from mlam.evaluation.rankers import Method, locate_pairs
from mlam.explanation.ranker import ExplainingRanker
from mlam.model.parameters import Model
from mlam.ranking.candidates import Shelf
from mlam.ranking.nightly import build_scorer
from mlam.ranking.pair_scores import compute_pair_scores
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import sample_users
from mlam.ranking.top_k import split_batches
from mlam.ranking.user_batch import UserBatch
from mlam.training.splits import has_times
from mlam.training.train import train_model


def train_fold_model(fold: Fold) -> Model:
    context, train = fold.context, fold.train
    settings, parsed_catalog = context.settings, context.parsed_catalog
    tune_for = settings.train.tune_for or ("next" if fold.split_name == "next" else None)
    train_settings = settings.train.model_copy(
        update={"tune_for": tune_for if has_times(train) else None}
    )
    settings = settings.model_copy(update={"train": train_settings})
    if fold.split_name == "replay":
        # The movies that launch during the replay are unknown to the model.
        known_indices = np.union1d(fold.candidates, train.movie_indices)
        parsed_catalog = parse_catalog(context.movies.take(known_indices))
        movie_indices = np.searchsorted(known_indices, train.movie_indices).astype(np.int32)
        train = replace(train, movie_indices=movie_indices)
    return train_model(parsed_catalog, train, settings, context.word_vectors)[0]


@dataclass(frozen=True)
class ModelRanker:
    fold: Fold
    scorer: Scorer
    _rankers_by_k: dict[int, ExplainingRanker] = field(default_factory=dict)

    @classmethod
    def from_fold(cls, fold: Fold) -> Self:
        return cls.from_model(fold, (fold.training_fold or fold).get_cached(train_fold_model))

    @classmethod
    def from_model(cls, fold: Fold, model: Model) -> Self:
        """Apply the statistics of `fold.train` to an already trained `model`."""
        context = fold.context
        scorer = build_scorer(model, context.parsed_catalog, fold.train, context.settings.score)
        return cls(fold, scorer)

    def restrict_to(self, fold: Fold) -> ModelRanker:
        """Return the ranker for `fold`, a result of `self.fold.restrict_to`."""
        return ModelRanker(fold, self.scorer)

    def get_top_k_ranker(self, k: int) -> ExplainingRanker:
        if k not in self._rankers_by_k:
            self._rankers_by_k[k] = ExplainingRanker.calibrate(
                self.scorer,
                [Shelf.from_indices(self.fold.candidates)],
                sample_users(self.fold.train),
                self.fold.context.settings.score.model_copy(update={"top_k": k}),
            )
        return self._rankers_by_k[k]

    def rank_movies(self, user_indices: np.ndarray, k: int) -> np.ndarray:
        ranker = self.get_top_k_ranker(k)
        users = Users.from_interactions(self.fold.train.take(user_indices))
        return np.vstack([ranker.rank(user_batch) for user_batch in ranker.iter_batches(users)])

    def score_pairs(self, user_indices: np.ndarray, movie_indices: np.ndarray) -> np.ndarray:
        distinct_users, scores = np.unique(user_indices), []
        for batch in split_batches(distinct_users, len(user_indices) // len(distinct_users)):
            pairs, rows = locate_pairs(batch, user_indices)
            user_batch = UserBatch.from_interactions(self.scorer, self.fold.train.take(batch))
            breakdown = compute_pair_scores(self.scorer, user_batch, rows, movie_indices[pairs])
            scores.append(breakdown.parts.sum(1))
        return np.concatenate(scores)


MLAM = Method("mlam", ModelRanker.from_fold)
