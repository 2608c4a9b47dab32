"""Item-based nearest neighbours over co-watches. Nothing is dense in movies by movies."""

import numpy as np
from scipy import sparse

from mlam.data.interactions import SECONDS_PER_DAY
from mlam.evaluation.folds import HEAD_HALF_LIFE_DAYS, Fold
from mlam.evaluation.rankers import DenseRanker, Method, build_grid

MAX_NEIGHBOURS = 300
_SIMILARITIES_PER_BATCH = 4_000_000


def fit_item_knn(
    fold: Fold,
    neighbours: int,
    half_life_watches: float = np.inf,
    half_life_days: float = np.inf,
    user_exponent: float = 0,
    alpha: float = 0.5,
) -> DenseRanker:
    """Score a movie by its summed similarity to the user's watches.

    Args:
        neighbours: How many similar movies each watch contributes to.
        half_life_watches: A watch's weight in its user's profile halves with this many later ones.
        half_life_days: A watch's weight in the similarities halves with this age.
        user_exponent: That weight is divided by the user's watch count to this power.
        alpha: The exponent of the scored movie's popularity in the asymmetric cosine. Below 0.5,
            popular movies are favoured.
    """
    key = half_life_days, user_exponent, alpha
    if key not in fold.cache:
        fold.cache[key] = _find_neighbours(fold, *key)
    indices, values = (array[:, :neighbours] for array in fold.cache[key])
    movie_count, train = len(indices), fold.train
    offsets = np.arange(movie_count + 1) * indices.shape[1]
    similarities = sparse.csr_array(
        (values.ravel(), indices.ravel(), offsets), (movie_count, movie_count)
    )[:, fold.candidates]
    similarities.eliminate_zeros()
    ages = train.later_watch_counts
    ages = ages - train.reduce_per_user(np.minimum, ages)[train.user_indices]
    profiles = train.matrix(movie_count, np.exp2(-ages / half_life_watches).astype(np.float32))
    # Trending movies fill a list where the user's watches have too few neighbours.
    recent_counts = fold.count_recent_watches(HEAD_HALF_LIFE_DAYS)[fold.candidates]
    fallback = (1e-5 * recent_counts / (recent_counts.max() + 1e-9)).astype(np.float32)
    return DenseRanker(
        fold, lambda user_indices: (profiles[user_indices] @ similarities).toarray() + fallback
    )


def _find_neighbours(
    fold: Fold, half_life_days: float, user_exponent: float, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return [movies, neighbours] movie indices and similarities, best first."""
    train, movie_count = fold.train, len(fold.watcher_counts)
    ages = np.nan_to_num(train.newest_time - train.times) / SECONDS_PER_DAY
    # The floor keeps the products of old watches above float32's subnormal range.
    weights = np.exp2(-np.minimum(ages / half_life_days, 20))
    weights /= train.counts[train.user_indices] ** user_exponent
    watches = train.matrix(movie_count, np.sqrt(weights, dtype=np.float32))
    totals = np.bincount(train.movie_indices, weights, movie_count).astype(np.float32)
    watchers, watched_indices = watches.T.tocsr(), np.flatnonzero(totals)
    # Shrinkage, so that one shared watcher does not make two movies identical.
    shrinkage = np.median(totals[watched_indices]) if len(watched_indices) else 0
    count = min(MAX_NEIGHBOURS, movie_count)
    indices = np.zeros((movie_count, count), np.int32)
    similarities = np.zeros((movie_count, count), np.float32)
    batch_size = max(_SIMILARITIES_PER_BATCH // movie_count, 1)
    for start in range(0, len(watched_indices), batch_size):
        rows = watched_indices[start : start + batch_size]
        batch = (watchers[rows] @ watches).toarray()
        batch[np.arange(len(rows)), rows] = 0
        batch /= np.outer(totals[rows] ** (1 - alpha), totals**alpha) + shrinkage
        top = np.argpartition(-batch, count - 1)[:, :count]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(batch, top, 1)), 1)
        indices[rows], similarities[rows] = top, np.take_along_axis(batch, top, 1)
    return indices, similarities


_SIZES, _PROFILES = (MAX_NEIGHBOURS, 30), (np.inf, 10, 2)
_ASYMMETRIC = {"user_exponent": (1,), "alpha": (0.3,)}
UNTIMED_ITEM_KNN = Method(
    "item knn",
    fit_item_knn,
    build_grid(neighbours=_SIZES) + build_grid(neighbours=_SIZES, **_ASYMMETRIC),
)
ITEM_KNN = Method(
    "item knn",
    fit_item_knn,
    build_grid(neighbours=_SIZES, half_life_watches=_PROFILES)
    + build_grid(
        neighbours=_SIZES, half_life_watches=_PROFILES, half_life_days=(90, 10), **_ASYMMETRIC
    ),
)
# One set of similarities, since the replay recomputes them for every day.
REPLAY_ITEM_KNN = Method(
    "item knn",
    fit_item_knn,
    build_grid(neighbours=_SIZES, half_life_watches=_PROFILES, half_life_days=(30,), **_ASYMMETRIC),
)
