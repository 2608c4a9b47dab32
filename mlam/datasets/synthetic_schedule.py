"""When synthetic movies launch, which become hits, and which form series."""

from dataclasses import dataclass
from typing import Self

import numpy as np

HISTORY_DAYS = 730
# The time constants of the exponential decay of watches after a launch, and after a hit's peak.
LAUNCH_DECAY_DAYS = 30
HIT_DECAY_DAYS = 12

_MAX_AGE_DAYS = 1095
_RECENT_DAYS = 28
# Enough for a full `new_releases` shelf after a user's own watches are removed.
_MIN_RECENT_LAUNCHES = 24
_UNWATCHED_SHARE = 0.03
_MAX_HITS = 60
_REVIVAL_SHARE = 0.3


@dataclass(frozen=True)
class Schedule:
    """Each array is [movies]. Ages are in days before the dataset's last day."""

    ages: np.ndarray
    unwatched_mask: np.ndarray
    peak_ages: np.ndarray  # of a hit's peak; -1 for other movies
    series: list[np.ndarray]  # movie indices, in order of launch

    @classmethod
    def generate(cls, rng: np.random.Generator, movie_count: int, series_share: float) -> Self:
        """`series_share` is the approximate share of the movies that are in a series."""
        unwatched_count = round(_UNWATCHED_SHARE * movie_count)
        recent_count = max(
            movie_count * _RECENT_DAYS // _MAX_AGE_DAYS, min(movie_count // 5, _MIN_RECENT_LAUNCHES)
        )
        older_count = movie_count - unwatched_count - recent_count
        ages = np.concatenate(
            [
                _space_evenly(rng, unwatched_count, 1, 10),
                _space_evenly(rng, recent_count, 2, _RECENT_DAYS),
                _space_evenly(rng, older_count, _RECENT_DAYS, _MAX_AGE_DAYS),
            ]
        )
        order = rng.permutation(movie_count)
        ages, unwatched_mask = ages[order], order < unwatched_count

        lengths = rng.integers(2, 5, size=int(series_share * movie_count / 3))
        members = np.split(rng.permutation(movie_count), np.cumsum(lengths))
        series = [parts[np.argsort(-ages[parts], kind="stable")] for parts in members[:-1]]

        standalone = members[-1][~unwatched_mask[members[-1]]]
        peak_ages = np.full(movie_count, -1)
        # Evenly spaced peaks, so that some hit is current on every day.
        for peak_age in _space_evenly(rng, min(movie_count // 12, _MAX_HITS), 2, HISTORY_DAYS):
            eligible = standalone[(ages[standalone] >= peak_age) & (peak_ages[standalone] < 0)]
            if rng.random() < _REVIVAL_SHARE and len(eligible):
                peak_ages[rng.choice(eligible)] = peak_age
            elif len(eligible):
                launch = eligible[ages[eligible].argmin()]
                peak_ages[launch] = ages[launch]
        return cls(ages, unwatched_mask, peak_ages, series)

    def get_first_parts(self) -> np.ndarray:
        """Return the first movie of each movie's series, or the movie itself."""
        first_parts = np.arange(len(self.ages))
        for parts in self.series:
            first_parts[parts] = parts[0]
        return first_parts

    def get_sequels(self) -> np.ndarray:
        """Return the next movie of each movie's series, or -1 if there is none to watch."""
        sequels = np.full(len(self.ages), -1)
        for parts in self.series:
            sequels[parts[:-1]] = np.where(self.unwatched_mask[parts[1:]], -1, parts[1:])
        return sequels


def _space_evenly(rng: np.random.Generator, count: int, low: int, high: int) -> np.ndarray:
    """Return one integer from each of `count` equal intervals of [low, high)."""
    return (low + (np.arange(count) + rng.random(count)) * (high - low) / max(count, 1)).astype(int)
