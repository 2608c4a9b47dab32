"""What a run must know of all its users before it scores any: one pass, and a bounded size."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlam.data.ids import find_indices
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.model.parameters import Model
from mlam.ranking.activity import WATCHERS, Activity

SAMPLE_USERS = 2000
# The users who watched last are held whole, so that watches dated too late can be left out.
_LATEST_USERS = 32
# A movie with fewer training watchers than this is updated nightly from its new ones.
_LAUNCH_WATCHERS = 100
_SAMPLED_WATCHERS_PER_LAUNCH = 100
_MAX_LAUNCH_SAMPLE_WATCHES = 500_000
# A user who watched more than this share of a catalog of at least that size is taken for a bot.
_BOT_SHARE, _BOT_MIN_MOVIES = 0.9, 50


class UserSample(NamedTuple):
    typical: Interactions  # a uniform sample of the users who have a watch


def hash_users(interactions: Interactions) -> np.ndarray:
    """Return a number in [0, 1) per user, and infinity for a user with no watches.

    It comes from the watches, so that renaming users changes no sample.
    """
    times = interactions.times
    values = np.where(np.isnan(times), interactions.movie_indices + 1, times.round())
    hashes = interactions.reduce_per_user(np.add, values % 1_000_003) * 0.6180339887 % 1
    return np.nan_to_num(hashes, nan=np.inf)


def sample_users(interactions: Interactions) -> UserSample:
    return UserSample(interactions.take(_find_lowest(hash_users(interactions), SAMPLE_USERS)))


def remove_bots(interactions: Interactions, movie_count: int) -> Interactions:
    """Return the same users, without the watches of those who watched nearly everything."""
    bot_mask = interactions.counts > _BOT_SHARE * movie_count
    if movie_count < _BOT_MIN_MOVIES or not bot_mask.any():
        return interactions
    return interactions.where(~bot_mask[interactions.user_indices])


def find_reference_time(interactions: Interactions) -> float:
    """Return the newest watch's time, or NaN, ignoring a few that are days ahead of the rest."""
    times = interactions.reduce_per_user(np.fmax, interactions.times)
    latest = -np.sort(-times[~np.isnan(times)])[:_LATEST_USERS]
    if not len(latest):
        return np.nan
    limit = latest[len(latest) // 8] + SECONDS_PER_DAY
    return float(interactions.times[interactions.times <= limit].max())


@dataclass(frozen=True)
class StatisticsCollector:
    """The part of a model that the statistics pass needs. It is small enough for a closure."""

    training_counts: np.ndarray  # per catalog movie: its watchers in training
    training_time: float
    rating_scale: np.ndarray

    @classmethod
    def from_model(cls, model: Model, movie_ids: pa.Array) -> Self:
        # A model without signals cannot be updated, which infinite counts express.
        counts = np.full(len(movie_ids), np.inf)
        if model.signals:
            indices = find_indices(movie_ids, model.movie_ids)
            counts = np.append(model.signals.watcher_counts, 0)[indices]
        return cls(counts.astype(np.float32), model.reference_time, model.rating_scale)

    def collect(self, interactions: Interactions) -> InteractionStatistics:
        interactions = remove_bots(interactions, len(self.training_counts))
        return InteractionStatistics(
            self,
            *self.split_latest(interactions),
            sample_users(interactions),
            self.sample_launch_watchers(interactions),
        )

    def find_new_watches(self, interactions: Interactions) -> np.ndarray:
        """Return a mask of the watches that the model was not trained on."""
        unknown_mask = self.training_counts[interactions.movie_indices] == 0
        return unknown_mask | (interactions.first_times > self.training_time)

    def find_launch_watches(self, interactions: Interactions) -> np.ndarray:
        """Return a mask of the new watches of movies that training hardly knew."""
        launch_mask = self.training_counts[interactions.movie_indices] < _LAUNCH_WATCHERS
        return launch_mask & self.find_new_watches(interactions)

    def count(self, interactions: Interactions) -> Activity:
        new_mask, movie_count = self.find_new_watches(interactions), len(self.training_counts)
        return Activity.from_interactions(interactions, movie_count, new_mask, self.rating_scale)

    def split_latest(self, interactions: Interactions) -> tuple[Interactions, Activity]:
        """Return the users who watched last, and the counts of the others."""
        times = interactions.reduce_per_user(np.fmax, interactions.times)
        latest = _find_lowest(np.nan_to_num(-times, nan=np.inf), _LATEST_USERS)
        others = interactions.where(~np.isin(interactions.user_indices, latest, kind="table"))
        return interactions.take(latest), self.count(others)

    def sample_launch_watchers(self, interactions: Interactions) -> Interactions:
        """Return some new watchers of each launch, evenly across launches."""
        watches = np.flatnonzero(self.find_launch_watches(interactions))
        users, movies = interactions.user_indices[watches], interactions.movie_indices[watches]
        hashes = hash_users(interactions)
        order = np.lexsort((hashes[users], movies))
        ranks = np.arange(len(order)) - np.searchsorted(movies[order], movies[order])
        priorities = np.full(len(interactions), np.inf)
        np.minimum.at(priorities, users[order], ranks + hashes[users[order]])
        selected = np.argsort(priorities)[: (priorities < _SAMPLED_WATCHERS_PER_LAUNCH).sum()]
        within_budget = interactions.counts[selected].cumsum() <= _MAX_LAUNCH_SAMPLE_WATCHES
        return interactions.take(np.sort(selected[within_budget]))


@dataclass(frozen=True)
class InteractionStatistics:
    """The statistics of disjoint sets of users add up with `+`."""

    collector: StatisticsCollector
    latest_users: Interactions
    other_activity: Activity  # of the users outside `latest_users`
    sample: UserSample
    launch_watchers: Interactions

    def __add__(self, other: InteractionStatistics) -> InteractionStatistics:
        collector = self.collector
        latest, activity = collector.split_latest(self.latest_users.joined(other.latest_users))
        return InteractionStatistics(
            collector,
            latest,
            self.other_activity + other.other_activity + activity,
            sample_users(self.sample.typical.joined(other.sample.typical)),
            collector.sample_launch_watchers(self.launch_watchers.joined(other.launch_watchers)),
        )

    @cached_property
    def reference_time(self) -> float:
        """The time of the newest watch, outliers aside, in seconds since 1970; NaN for none."""
        return find_reference_time(self.latest_users)

    @cached_property
    def activity(self) -> Activity:
        latest = self.latest_users.where(~(self.latest_users.times > self.reference_time))
        return self.other_activity + self.collector.count(latest)

    @property
    def watcher_counts(self) -> np.ndarray:
        return self.activity.counts[WATCHERS]


def _find_lowest(keys: np.ndarray, count: int) -> np.ndarray:
    """Return the ascending indices of the `count` lowest finite keys."""
    indices = np.argsort(keys, kind="stable")[:count]
    return np.sort(indices[keys[indices] < 1e300])
