"""The test splits as folds: the training watches, the candidates and the held-out watches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.ranking.candidates import build_candidate_sets
from mlam.settings import Settings
from mlam.training.splits import (
    Split,
    split_at_time,
    split_forward,
    split_new,
    split_next,
    split_released,
)
from mlam.training.word_vectors import WordVectors

REPLAY_DAYS = 14
SPLIT_DESCRIPTIONS = {
    "forward": "the 30 days after a cutoff time",
    "replay": f"each of {REPLAY_DAYS} successive days, with a model trained before the first",
    "released": "a random 20% of the watches",
    "new": "every watch of a random 10% of the movies, ranked among themselves",
    "next": "each user's last 5 watches",
}
TIMED_SPLITS = ("forward", "replay", "next")
FORWARD_QUANTILES = (0.8, 0.9, 0.95)
REPLAY_QUANTILE = 0.9
NEW_REPETITIONS = 5
# Added to train.seed, so that test splits differ from training's validation splits.
TEST_SEED_OFFSET = 1000
MIN_TEST_USERS = 10
# The tail metric excludes this many movies, ranked by watches decayed with this half-life.
HEAD_MOVIE_COUNT = 20
HEAD_HALF_LIFE_DAYS = 10


@dataclass(frozen=True)
class EvaluationContext:
    """What all folds share. It holds no watches."""

    movies: pa.Table
    parsed_catalog: Catalog
    settings: Settings
    word_vectors: WordVectors | None = None
    max_test_users: int = 20_000


@dataclass(frozen=True, eq=False)
class Fold:
    """Methods may read `train` and `candidates`, never `test`."""

    context: EvaluationContext
    split_name: str
    train: Interactions
    test: Interactions
    candidates: np.ndarray  # movie indices, ascending
    new_movie_indices: np.ndarray  # the candidates that count as new releases
    seed: int
    # If set, MLAM is trained on this earlier fold and only scores with `train`.
    training_fold: Fold | None = None
    cache: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def from_split(
        cls, context: EvaluationContext, split_name: str, split: Split, seed: int = 0
    ) -> Fold:
        """The candidates of a split in time are the movies available at its cutoff."""
        movies, train = context.movies, split.train
        watcher_counts = np.bincount(train.movie_indices, minlength=len(movies))
        candidates = np.arange(len(movies)) if split.candidates is None else split.candidates
        new_indices = candidates[watcher_counts[candidates] == 0]
        if split.cutoff_time:
            # `withdrawn` describes today, not the cutoff date.
            column_index = movies.schema.get_field_index("withdrawn")
            movies = movies.set_column(column_index, "withdrawn", [np.zeros(len(movies), bool)])
            first_watch_times = np.full(len(movies), np.nan)
            np.fmin.at(first_watch_times, train.movie_indices, train.first_times)
            shelves = build_candidate_sets(
                movies,
                None,
                watcher_counts,
                split.cutoff_time.date(),
                context.settings.score.new_days,
                first_watch_times=first_watch_times,
            )
            candidates, new_indices = (shelf.movie_indices for shelf in shelves)
        fold = cls(context, split_name, train, split.test, candidates, new_indices, seed)
        return fold.restrict_to(candidates)

    @cached_property
    def test_user_indices(self) -> np.ndarray:
        """A sample of the users with watches on both sides."""
        user_indices = Split(self.train, self.test).test_user_indices
        return sample_evenly(user_indices, self.context.max_test_users)

    @cached_property
    def expected(self) -> Interactions:
        """The held-out watches of `test_user_indices`."""
        return self.test.take(self.test_user_indices)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """[users, movies] binary training watches."""
        return self.train.matrix(len(self.context.movies))

    @cached_property
    def watcher_counts(self) -> np.ndarray:
        return np.bincount(self.train.movie_indices, minlength=len(self.context.movies))

    @cached_property
    def head_movie_indices(self) -> np.ndarray:
        """The movies that the tail metric excludes."""
        return np.argsort(-self.count_recent_watches(HEAD_HALF_LIFE_DAYS))[:HEAD_MOVIE_COUNT]

    def count_recent_watches(
        self, half_life_days: float, first_day_weight: float = 1
    ) -> np.ndarray:
        """Return [movies] decayed training watches, with ties broken by the number of watchers.

        `first_day_weight` multiplies the watches of each user's first day.
        """
        train = self.train
        weights = np.exp2((train.times - train.newest_time) / (half_life_days * SECONDS_PER_DAY))
        if first_day_weight != 1:
            join_times = train.reduce_per_user(np.fmin, train.first_times)[train.user_indices]
            weights[train.times - join_times <= SECONDS_PER_DAY] *= first_day_weight
        counts = np.bincount(train.movie_indices, np.nan_to_num(weights), len(self.watcher_counts))
        return counts + 1e-4 * self.watcher_counts / max(self.watcher_counts.max(), 1)

    def get_cached[Result](self, compute: Callable[[Fold], Result]) -> Result:
        """Return `compute(self)`, computed once for all the methods that use it."""
        if compute not in self.cache:
            self.cache[compute] = compute(self)
        return self.cache[compute]

    def restrict_to(self, candidates: np.ndarray) -> Fold:
        """Return a fold with the same training side, and only `candidates` held out and ranked."""
        test = self.test.where(np.isin(self.test.movie_indices, candidates))
        return replace(self, test=test, candidates=candidates, cache={})


def iter_folds(
    context: EvaluationContext,
    split_name: str,
    interactions: Interactions,
    quantiles: Sequence[float] = FORWARD_QUANTILES,
) -> Iterator[Fold]:
    """Yield the folds of a split that have at least `MIN_TEST_USERS` test users."""
    seed = context.settings.train.seed + TEST_SEED_OFFSET
    splits: Iterator[Split]
    match split_name:
        case "forward":
            splits = (split_forward(interactions, quantile) for quantile in quantiles)
        case "replay":
            splits = _iter_replay_splits(interactions)
        case "new":
            splits = (split_new(interactions, seed + index) for index in range(NEW_REPETITIONS))
        case "next":
            splits = iter([split_next(interactions, seed)])
        case _:
            splits = iter([split_released(interactions, seed)])
    first_fold = None
    for index, split in enumerate(splits):
        fold = Fold.from_split(context, split_name, split, seed + index)
        if split_name == "replay":
            first_fold = first_fold or fold
            fold = replace(fold, training_fold=first_fold, cache={})
        if len(fold.test_user_indices) >= MIN_TEST_USERS:
            yield fold


def _iter_replay_splits(interactions: Interactions) -> Iterator[Split]:
    """Each split holds out one UTC day, and trains on everything before it."""
    start_time = float(np.nanquantile(interactions.first_times, REPLAY_QUANTILE))
    first_day = start_time // SECONDS_PER_DAY + 1
    for day in range(REPLAY_DAYS):
        # Just before midnight, so that a watch with only a date falls in its own day.
        split = split_at_time(interactions, (first_day + day) * SECONDS_PER_DAY - 1e-3, 1)
        assert split.cutoff_time
        # The candidates include the launches of the held-out day.
        yield replace(split, cutoff_time=split.cutoff_time + timedelta(seconds=1))


def sample_evenly(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced elements of `values`."""
    if len(values) <= max_count:
        return values
    return values[np.arange(max_count) * len(values) // max_count]
