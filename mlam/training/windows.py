"""Splits the training watches into the histories and next watches that the gates learn from."""

from dataclasses import replace

import numpy as np

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.errors import InputError
from mlam.training import splits
from mlam.training.splits import Split

_WINDOW_COUNT = 3
# A window is as long as the period of this share of the newest watches, within these days.
_WINDOW_SHARE, _MIN_WINDOW_DAYS, _MAX_WINDOW_DAYS = 0.06, 7, 30
_MIN_FORWARD_USERS = 200
# Without times, a window holds out this share of the watches, or of the movies.
_RANDOM_SHARE = 0.2


def build_windows(
    interactions: Interactions, movie_count: int, kind: str | None, seed: int
) -> tuple[str, list[Split]]:
    """Return the kind of split that `kind` and the data allow, and its windows, latest first."""
    has_times = splits.has_times(interactions)
    if kind in ("forward", "next") and not has_times:
        raise InputError(f"train.tune_for={kind} needs watches with times, and most have none.")
    if kind == "next":
        latest = splits.split_next(interactions, seed + 1)
        return kind, [latest, splits.split_next(latest.train, seed + 2)]
    if kind != "random" and has_times:
        windows = _split_forward(interactions, movie_count)
        users = np.unique(np.concatenate([window.test_user_indices for window in windows]))
        if kind or len(users) >= _MIN_FORWARD_USERS:
            return "forward", windows
    # The second window teaches the gates of unwatched movies.
    return "random", [
        splits.split_released(interactions, seed + 1, _RANDOM_SHARE),
        splits.split_new(interactions, seed + 2, _RANDOM_SHARE),
    ]


def _split_forward(interactions: Interactions, movie_count: int) -> list[Split]:
    end, times = interactions.newest_time, interactions.first_times
    recent, early = np.nanquantile(times, [1 - _WINDOW_SHARE, 0.4])
    length = np.clip(
        end - recent, _MIN_WINDOW_DAYS * SECONDS_PER_DAY, _MAX_WINDOW_DAYS * SECONDS_PER_DAY
    )
    length = min(length, (end - early) / _WINDOW_COUNT)
    first_times = np.full(movie_count, np.nan)
    np.fmin.at(first_times, interactions.movie_indices, times)
    windows = []
    for index in range(_WINDOW_COUNT):
        start = end - (index + 1) * length
        window = splits.split_at_time(interactions, start, length / SECONDS_PER_DAY)
        # A movie first watched after the window had probably not been released.
        windows.append(replace(window, candidates=np.flatnonzero(~(first_times > start + length))))
    return windows
