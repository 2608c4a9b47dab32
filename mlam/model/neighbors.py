"""The movie-to-movie signals that come from watches: co-watch neighbors and successors."""

import numpy as np
from scipy import sparse

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.model.sparse import multiply_top_k

NEIGHBOR_COUNT = 100
# Heavy users are weighted down by this power of their watch counts.
_USER_POWER = 0.3
# Popular movies are too, in the factorization. The offset keeps the noise of rarely watched ones
# from being weighted up.
_MOVIE_POWER, _MOVIE_OFFSET = 0.45, 100
_MAX_LAG = 5
_REVERSE_WEIGHT = 0.3
# Added to the watcher counts, so that one chance transition makes no successor.
_SUCCESSOR_PRIOR = 10
# The weight that a transition keeps however old it is.
_MIN_TRANSITION_WEIGHT = 1 / 6


def compute_user_weights(interactions: Interactions) -> np.ndarray:
    """Return each watch's weight in the co-watch matrix."""
    counts = interactions.counts[interactions.user_indices]
    return ((counts + 1.0) ** -_USER_POWER).astype(np.float32)


def compute_popularity_discount(watcher_counts: np.ndarray) -> np.ndarray:
    """Return each movie's relative weight in the factorization."""
    return (watcher_counts + _MOVIE_OFFSET) ** -_MOVIE_POWER


def find_co_watch_neighbors(
    targets: sparse.csr_array, watches: sparse.csr_array, norms: np.ndarray
) -> sparse.csr_array:
    """Return [movies, movies] cosines, shrunk by the median of the squared lengths `norms`.

    `targets` and `watches` are weighted [users, movies]; the rows come from `targets`.
    """
    shrinkage = float(np.median(norms[norms > 0]))
    return multiply_top_k(targets.T, watches, NEIGHBOR_COUNT, np.sqrt(norms), shrinkage)


def find_successors(
    interactions: Interactions,
    watcher_counts: np.ndarray,
    half_life_days: float,
    weights: np.ndarray | None = None,
) -> sparse.csr_array:
    """Return [earlier movie, later movie]: how often one follows within a few watches.

    A transition's weight decays with the age of its later watch, unless `half_life_days` is 0.
    With `weights` ([watches]), a transition counts as the greater weight of its two watches.
    """
    movie_count = len(watcher_counts)
    weights = np.ones(len(interactions.times), np.float32) if weights is None else weights
    # Simultaneous watches go by popularity, which is independent of the ids.
    times = interactions.first_times
    order = np.lexsort(
        (-watcher_counts[interactions.movie_indices], times, interactions.user_indices)
    )
    order = order[~np.isnan(times[order])]
    users, movies = interactions.user_indices[order], interactions.movie_indices[order]
    weights, times = weights[order], times[order]
    ages = (times[weights > 0].max(initial=-np.inf) - times).clip(0) / SECONDS_PER_DAY
    decays = np.exp2(-ages / (half_life_days or np.inf)).astype(np.float32)
    decays = _MIN_TRANSITION_WEIGHT + (1 - _MIN_TRANSITION_WEIGHT) * decays
    transitions = sparse.csr_array((movie_count, movie_count), dtype=np.float32)
    for lag in range(1, _MAX_LAG + 1):
        values = np.maximum(weights[:-lag], weights[lag:]) * (users[:-lag] == users[lag:]) / lag
        values, mask = values * decays[lag:], values > 0
        entries = values[mask], (movies[:-lag][mask], movies[lag:][mask])
        transitions += sparse.csr_array(entries, transitions.shape)
    return multiply_top_k(
        sparse.eye_array(movie_count, format="csr"),
        transitions + _REVERSE_WEIGHT * transitions.T,
        NEIGHBOR_COUNT,
        np.sqrt(watcher_counts + _SUCCESSOR_PRIOR),
    )
