"""Each movie's watch counts, and the features that the gates and the trend read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.model import layout
from mlam.model.layout import DECAYS
from mlam.model.user_embeddings import standardize_ratings

# The rows of `Activity.counts` after the decayed counts.
WATCHERS, NEW_WATCHERS, RATINGS, RATING_SUM, COUNT_ROWS = range(len(DECAYS), len(DECAYS) + 5)
# The decayed count that stands for "lately": a half-life of 10 days, without first days.
RECENT = 1
_HALF_LIVES = np.array([days for days, _ in DECAYS])[:, None] * SECONDS_PER_DAY
# Counts are scaled to the training data's totals. Past this factor that would magnify noise.
_MAX_SCALE = 4
_RATING_PRIOR = 10


@dataclass(frozen=True)
class Activity:
    """Counts over a set of users. Those of disjoint sets add up with `+`."""

    counts: np.ndarray  # [COUNT_ROWS, movies]
    earliest_times: np.ndarray  # [2, movies]: the two earliest distinct watch times, or infinity
    time: float  # to which the counts are decayed; NaN if no watch has a time

    @classmethod
    def create_empty(cls, movie_count: int) -> Self:
        return cls(np.zeros((COUNT_ROWS, movie_count)), np.full((2, movie_count), np.inf), np.nan)

    @classmethod
    def from_interactions(
        cls,
        interactions: Interactions,
        movie_count: int,
        new_mask: np.ndarray,
        rating_scale: np.ndarray,
    ) -> Self:
        """`new_mask` marks the watches that the model was not trained on."""
        movies, times, time = (
            interactions.movie_indices,
            interactions.times,
            interactions.newest_time,
        )
        first_times = interactions.first_times
        join_times = interactions.reduce_per_user(np.fmin, first_times)[interactions.user_indices]
        returning_mask = times - join_times > SECONDS_PER_DAY
        ages = np.nan_to_num(time - times, nan=np.inf)
        weights = [
            np.exp2(-ages / (days * SECONDS_PER_DAY)) * (with_first_days | returning_mask)
            for days, with_first_days in DECAYS
        ]
        ratings = standardize_ratings(interactions.ratings, rating_scale)
        counts = [
            np.bincount(movies, row, movie_count)
            for row in (*weights, None, new_mask, ~np.isnan(interactions.ratings), ratings)
        ]
        earliest = np.full((2, movie_count), np.inf)
        first_times = np.nan_to_num(first_times, nan=np.inf)
        np.minimum.at(earliest[0], movies, first_times)
        later_mask = first_times > earliest[0, movies]
        np.minimum.at(earliest[1], movies[later_mask], first_times[later_mask])
        return cls(np.array(counts, np.float64), earliest, time)

    def __add__(self, other: Activity) -> Activity:
        time = float(np.fmax(self.time, other.time))
        counts = np.zeros_like(self.counts)
        for part in self, other:
            decayed = part.counts.copy()
            decayed[:WATCHERS] *= np.exp2(-np.nan_to_num(time - part.time) / _HALF_LIVES)
            counts += decayed
        times = np.vstack([self.earliest_times, other.earliest_times])
        first = times.min(0)
        return Activity(
            counts, np.stack([first, np.where(times > first, times, np.inf).min(0)]), time
        )

    @property
    def totals(self) -> np.ndarray:
        """The sum over the movies of each decayed count, and of the watchers."""
        return self.counts[: WATCHERS + 1].sum(1)

    @property
    def first_watch_times(self) -> np.ndarray:
        """NaN for none. From three watchers on it is the second time, so one wrong date is lost."""
        first, second = self.earliest_times
        times = np.where((self.counts[WATCHERS] > 2) & np.isfinite(second), second, first)
        return np.where(np.isfinite(times), times, np.nan)

    def find_trending(self) -> np.ndarray:
        """Return a mask of the movies that are watched much lately, and more so than before."""
        recent, slow = self.counts[RECENT], self.counts[RECENT + 1]
        if not slow.any():
            return np.zeros(len(recent), bool)
        is_rising = recent / recent.sum() >= 1.2 * slow / slow.sum()
        return is_rising & (recent >= max(5, np.quantile(recent[recent > 0], 0.95)))


def compute_movie_features(
    activity: Activity,
    years: np.ndarray,
    predicted_popularity: np.ndarray,
    training_totals: np.ndarray | None,
) -> np.ndarray:
    """Return [movies, MOVIE_FEATURES]. Ages count back from `activity.time`.

    Counts are scaled to `training_totals`, so that neither sampling nor growth shifts them, and a
    model trained without times ignores them.
    """
    counts, totals = activity.counts, activity.totals
    scales = np.ones(len(totals))
    if training_totals is not None:
        scales = np.minimum(training_totals / np.maximum(totals, 1e-9), _MAX_SCALE)
    unwatched_mask = counts[WATCHERS] == 0
    launch_days = (activity.time - activity.first_watch_times) / SECONDS_PER_DAY
    year_ages = _compute_year_ages(years, counts[WATCHERS])
    features = np.zeros((layout.MOVIE_FEATURES, len(years)), np.float32)
    features[: layout.POPULARITY + 1] = np.log1p(counts[: WATCHERS + 1] * scales[:, None]) / 2
    features[layout.LAUNCH_RECENCY] = np.exp(-launch_days / 30) * scales[:WATCHERS].any()
    features[layout.YEAR_RECENCY] = 0.5**year_ages
    features[layout.SLOW_YEAR_RECENCY] = 0.9**year_ages
    features[layout.MEAN_RATING] = counts[RATING_SUM] / (counts[RATINGS] + _RATING_PRIOR)
    features[layout.UNWATCHED] = unwatched_mask
    features[layout.PREDICTED_POPULARITY] = unwatched_mask * predicted_popularity
    return np.nan_to_num(features.T.copy())


def _compute_year_ages(years: np.ndarray, watcher_counts: np.ndarray) -> np.ndarray:
    """Return the years before the latest one that people watch; NaN where there is no year."""
    dated_years = years[~np.isnan(years) & (watcher_counts > 0)]
    if not len(dated_years):
        return np.full(len(years), np.nan)
    # A high quantile, so that one mistyped year does not make every movie old.
    return np.maximum(np.quantile(dated_years, 0.99, method="lower") - years, 0)
