"""Per-user candidate filters: segment, age limit, watches and blocks."""

from typing import NamedTuple

import numpy as np

from mlam.data.ragged import build_offsets
from mlam.data.users import Users
from mlam.ranking.candidates import Shelf


class CandidateFilter(NamedTuple):
    """Row `r` may select column `c` if `allowed_mask[group_indices[r], c]` and `c` is not among
    `excluded_indices[excluded_offsets[r]:excluded_offsets[r + 1]]`."""

    allowed_mask: np.ndarray
    group_indices: np.ndarray
    excluded_offsets: np.ndarray
    excluded_indices: np.ndarray


def build_candidate_filter(shelf: Shelf, users: Users) -> CandidateFilter:
    """Return the filter of `users` over the columns `shelf.movie_indices`."""
    return CandidateFilter(*_build_groups(shelf, users), *_build_exclusions(shelf, users))


def _build_groups(shelf: Shelf, users: Users) -> tuple[np.ndarray, np.ndarray]:
    """Return the [groups, candidates] allowed mask, and each user's group index.

    A group is one combination of segment and age limit.
    """
    segment_indices = shelf.get_segment_indices(users.segments)
    if np.isnan(users.age_limits).all():
        return shelf.allowed_mask, segment_indices
    age_limits, limit_indices = np.unique(users.age_limits, return_inverse=True)
    keys, group_indices = np.unique(
        segment_indices * len(age_limits) + limit_indices, return_inverse=True
    )
    group_limits = age_limits[keys % len(age_limits), None]
    # The comparison is false for an unrated movie, whose rating is NaN.
    age_mask = np.isnan(group_limits) | (shelf.age_ratings <= group_limits)
    return shelf.allowed_mask[keys // len(age_limits)] & age_mask, group_indices


def _build_exclusions(shelf: Shelf, users: Users) -> tuple[np.ndarray, np.ndarray]:
    """Return each user's watched and blocked columns as a ragged array: offsets and values."""
    user_indices, movie_indices = users.interactions.user_indices, users.interactions.movie_indices
    if len(users.blocked.movie_indices):
        user_indices = np.append(user_indices, users.blocked.user_indices)
        order = np.argsort(user_indices, kind="stable")
        user_indices = user_indices[order]
        movie_indices = np.append(movie_indices, users.blocked.movie_indices)[order]
    movie_count = max(movie_indices.max(initial=0), shelf.movie_indices.max(initial=0)) + 1
    column_by_movie = np.full(movie_count, -1, np.int32)
    column_by_movie[shelf.movie_indices] = np.arange(len(shelf.movie_indices))
    column_indices = column_by_movie[movie_indices]
    on_shelf_mask = column_indices >= 0
    counts = np.bincount(user_indices[on_shelf_mask], minlength=len(users))
    return build_offsets(counts), column_indices[on_shelf_mask]
