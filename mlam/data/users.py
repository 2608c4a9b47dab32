"""Everything that ranking reads about a set of users."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from mlam.data.interactions import Interactions
from mlam.data.ragged import build_offsets, take_ragged


class Impressions(NamedTuple):
    """User `u` was shown `movie_indices[offsets[u]:offsets[u + 1]]`, in any order, with repeats."""

    offsets: np.ndarray
    movie_indices: np.ndarray
    times: np.ndarray  # seconds since 1970

    @classmethod
    def from_rows(
        cls, user_count: int, user_indices: np.ndarray, movie_indices: np.ndarray, times: np.ndarray
    ) -> Self:
        """Group rows by user. Rows with a negative user or movie index are dropped."""
        rows = np.flatnonzero((user_indices >= 0) & (movie_indices >= 0))
        rows = rows[np.argsort(user_indices[rows], kind="stable")]
        offsets = build_offsets(np.bincount(user_indices[rows], minlength=user_count))
        return cls(offsets, movie_indices[rows].astype(np.int32), times[rows].astype(np.float64))

    def take(self, user_indices: np.ndarray) -> Impressions:
        offsets, rows = take_ragged(self.offsets, user_indices)
        return Impressions(offsets, self.movie_indices[rows], self.times[rows])


@dataclass(frozen=True)
class Users:
    """Every field is in the order of `interactions.user_ids`."""

    interactions: Interactions
    segments: pa.Array  # null where the user has none
    age_limits: np.ndarray  # NaN where the user has none
    blocked: Interactions
    impressions: Impressions

    @classmethod
    def from_interactions(cls, interactions: Interactions) -> Self:
        """Return users with no segment, age limit, blocks or impressions."""
        user_count, empty = len(interactions), np.zeros(0, np.int32)
        return cls(
            interactions,
            segments=pa.nulls(user_count, pa.string()),
            age_limits=np.full(user_count, np.nan),
            blocked=interactions.where(np.zeros(len(interactions.movie_indices), bool)),
            impressions=Impressions.from_rows(user_count, empty, empty, empty),
        )

    def __len__(self) -> int:
        return len(self.interactions)

    def take(self, user_indices: np.ndarray) -> Users:
        return Users(*(getattr(self, field.name).take(user_indices) for field in fields(self)))
