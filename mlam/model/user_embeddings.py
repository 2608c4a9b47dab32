"""A user's profiles: weighted sums over the movies that they watched."""

from typing import NamedTuple

import numpy as np

from mlam.data.interactions import Interactions
from mlam.model.hyperparameters import Hyperparameters
from mlam.model.layout import PROFILES
from mlam.model.sparse import compute_pair_products

# A dislike's weight runs between these as its cosine with the user's liked movies rises. Within a
# kind that they otherwise like it is evidence of interest, and elsewhere it counts against.
_DISLIKE_COSINES = (0.05, 0.25)
_DISLIKE_WEIGHTS = (-0.5, 1.0)


class Profiles(NamedTuple):
    embeddings: np.ndarray  # [PROFILES, users, rank]; each gives scores a standard deviation of 1
    dense_weights: np.ndarray  # [PROFILES, watches]: each context embedding's factor in those
    sparse_weights: np.ndarray  # [PROFILES, watches]: not negative, and of unit length per user
    personal_mask: np.ndarray  # [users]: False where there is no usable watch


def compute_profiles(
    interactions: Interactions,
    context_embeddings: np.ndarray,
    second_moment: np.ndarray,
    hyperparameters: Hyperparameters,
    rating_scale: np.ndarray,
) -> Profiles:
    """`second_moment` is that of the movie embeddings, which gives the variance of scores."""
    weights = np.ones((PROFILES, len(interactions.movie_indices)), np.float32)
    if half_life := hyperparameters.recent_half_life:
        ages = interactions.later_watch_counts
        if not hyperparameters.recency_floor:
            # A long run of simultaneous watches would otherwise underflow to no weight at all.
            ages = ages - interactions.reduce_per_user(np.fmin, ages)[interactions.user_indices]
        weights[1] = hyperparameters.recency_floor + np.exp2(-np.minimum(ages / half_life, 30))
    deviations = standardize_ratings(interactions.ratings, rating_scale)
    weights *= np.clip(1 + hyperparameters.rating_gain * deviations, 0.05, 3)
    disliked_mask = find_disliked(interactions, rating_scale)
    if hyperparameters.negative_dislikes and disliked_mask.any():
        weights[:, disliked_mask] *= _weigh_dislikes(
            interactions, disliked_mask, context_embeddings, second_moment
        )
    movie_count, user_indices = len(context_embeddings), interactions.user_indices
    sums = np.stack([interactions.matrix(movie_count, row) @ context_embeddings for row in weights])
    scales = _invert(compute_standard_deviations(sums, second_moment))
    positive = weights.clip(0)
    lengths = np.sqrt([np.bincount(user_indices, row**2, len(interactions)) for row in positive])
    return Profiles(
        embeddings=sums * scales[:, :, None],
        dense_weights=weights * scales[:, user_indices],
        sparse_weights=positive * _invert(lengths)[:, user_indices],
        personal_mask=scales[-1] > 0,
    )


def compute_second_moment(embeddings: np.ndarray) -> np.ndarray:
    return embeddings.T @ embeddings / max(len(embeddings), 1)


def compute_standard_deviations(embeddings: np.ndarray, second_moment: np.ndarray) -> np.ndarray:
    """Return the root mean square of the scores that each embedding ([..., rank]) gives."""
    # In float32 this product's rounding would depend on who else is in the batch.
    variances = np.vecdot(embeddings.astype(np.float64) @ second_moment, embeddings)
    return np.sqrt(variances.clip(0)).astype(np.float32)


def compute_rating_scale(interactions: Interactions) -> np.ndarray:
    """Return the mean, standard deviation and top rating; those of five stars without ratings."""
    ratings = interactions.ratings[~np.isnan(interactions.ratings)]
    if not len(ratings):
        return np.array([3, 1, 5], np.float32)
    # Quantiles, so that a few stray values do not change the scale.
    stray_share = min(max(0.005, 2 / len(ratings)), 0.1)
    low, top = np.quantile(ratings, [stray_share, 1 - stray_share], method="nearest")
    ratings = ratings.clip(low, top)
    return np.array([ratings.mean(), ratings.std() or 1, top], np.float32)


def standardize_ratings(ratings: np.ndarray, rating_scale: np.ndarray) -> np.ndarray:
    """Return standard deviations from the mean, and 0 where there is no rating."""
    mean, standard_deviation, top = rating_scale
    return np.nan_to_num(
        (ratings.clip(min(mean - 5 * standard_deviation, 0), top) - mean) / standard_deviation
    )


def find_disliked(interactions: Interactions, rating_scale: np.ndarray) -> np.ndarray:
    """Return, per watch, whether it was rated at half the top rating or less."""
    return interactions.ratings <= rating_scale[2] / 2


def _weigh_dislikes(
    interactions: Interactions,
    disliked_mask: np.ndarray,
    context_embeddings: np.ndarray,
    second_moment: np.ndarray,
) -> np.ndarray:
    """Return a factor for each disliked watch."""
    liked = interactions.matrix(len(context_embeddings), (~disliked_mask).astype(np.float32))
    users, user_rows = np.unique(interactions.user_indices[disliked_mask], return_inverse=True)
    movies, movie_rows = np.unique(interactions.movie_indices[disliked_mask], return_inverse=True)
    sums, disliked = (
        (rows * _invert(compute_standard_deviations(rows, second_moment))[:, None])
        for rows in (liked[users] @ context_embeddings, context_embeddings[movies])
    )
    transformed = (sums.astype(np.float64) @ second_moment).astype(np.float32)
    cosines = compute_pair_products(transformed, disliked, user_rows, movie_rows)
    return np.interp(cosines, _DISLIKE_COSINES, _DISLIKE_WEIGHTS)


def _invert(values: np.ndarray) -> np.ndarray:
    """Return 1 / `values`, and 0 for values near 0."""
    return np.divide(1, values, where=values > 1e-12, out=np.zeros(values.shape, np.float32))
