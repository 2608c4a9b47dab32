"""Output checks. They apply the rules to the finished lists, without the ranker's filter."""

import numpy as np

from mlam.data.users import Users
from mlam.errors import CheckError
from mlam.ranking.candidates import Shelf


def validate_lists(
    users: Users,
    shelf: Shelf,
    age_ratings: np.ndarray,
    k: int,
    lists: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Raise `CheckError` unless every list obeys the rules and is as long as they allow.

    Args:
        users: The users of the batch.
        shelf: The shelf that `lists` were ranked for.
        age_ratings: [catalog movies] youngest allowed ages; NaN where unrated.
        k: The expected list length.
        lists: [users, up to k] catalog indices, padded with -1.
        scores: The score of each listed movie.
    """
    available_mask = np.zeros((len(shelf.allowed_mask), len(age_ratings)), bool)
    available_mask[:, shelf.movie_indices] = shelf.allowed_mask
    segment_indices = shelf.get_segment_indices(users.segments)
    # An unrated movie exceeds every limit, and only a user without a limit may have it.
    ratings = np.where(np.isnan(age_ratings), np.inf, age_ratings)
    limits = np.where(np.isnan(users.age_limits), np.inf, users.age_limits)
    user_indices, ranks = np.nonzero(lists >= 0)
    movie_indices = lists[user_indices, ranks]
    lengths = (lists >= 0).sum(1)
    sorted_lists = np.sort(lists, axis=1)

    def is_any_list_incomplete() -> bool:
        short_indices = np.flatnonzero(lengths < k)
        # Only short lists need a count of their candidates.
        short_users = users.take(short_indices)
        segments, short_limits = segment_indices[short_indices], limits[short_indices]
        counts = np.zeros(len(short_indices), np.int64)
        for segment in np.unique(segments):
            sorted_ratings = np.sort(ratings[available_mask[segment]])
            user_mask = segments == segment
            counts[user_mask] = np.searchsorted(sorted_ratings, short_limits[user_mask], "right")
        watched, blocked = short_users.interactions, short_users.blocked
        blocked = blocked.where(~watched.has(blocked.user_indices, blocked.movie_indices))
        for excluded in watched, blocked:
            rows, columns = excluded.user_indices, excluded.movie_indices
            mask = available_mask[segments[rows], columns] & (
                ratings[columns] <= short_limits[rows]
            )
            counts -= np.bincount(rows[mask], minlength=len(counts))
        return bool((lengths[short_indices] != counts).any())

    violations = {
        "a score is not finite": ~np.isfinite(scores),
        "a list holds a movie that is not available": (
            ~available_mask[segment_indices[user_indices], movie_indices]
        ),
        "a list holds a movie above its user's age_limit": (
            ratings[movie_indices] > limits[user_indices]
        ),
        "a list holds a movie twice": (np.diff(sorted_lists) == 0) & (sorted_lists[:, 1:] >= 0),
        "a list holds a seen movie": users.interactions.has(user_indices, movie_indices),
        "a list holds a blocked movie": users.blocked.has(user_indices, movie_indices),
        "a list has a gap in its ranks": ranks >= lengths[user_indices],
        "a list is longer than top_k": lengths > k,
        "a list is not full": is_any_list_incomplete(),
    }
    for message, violation_mask in violations.items():
        if np.any(violation_mask):
            raise CheckError(f"On the shelf {shelf.name}, {message}. Nothing was published.")
