"""Reads users from a home's tables: all at once if they fit in memory, else on each call."""

import datetime as dt

import pandas as pd
import pyarrow as pa

from mlam.data.ids import normalize_ids
from mlam.data.users import Users
from mlam.distributed.grouping import UserGroup
from mlam.distributed.readers import read_users
from mlam.errors import InputError
from mlam.storage.inputs import Inputs

MAX_LOADED_WATCHES = 10_000_000


class UserReader:
    def __init__(self, inputs: Inputs, movie_ids: pa.Array, date: dt.date) -> None:
        self.inputs, self.movie_ids, self.date = inputs, movie_ids, date
        self.fits_in_memory = (
            inputs.is_local("watches") and inputs.count_watches() <= MAX_LOADED_WATCHES
        )
        self._loaded: tuple[UserGroup, pd.Index] | None = None

    def load_all(self) -> UserGroup:
        """Return every user, reading the tables on the first call."""
        if not self.fits_in_memory:
            raise InputError(
                f"The watches table is not local or has over {MAX_LOADED_WATCHES:,} rows, so it "
                "is not read whole. Pass users=[...], or run `mlam score --audiences`."
            )
        self._loaded = self._loaded or self._read_group(None)
        return self._loaded[0]

    def read(self, user_ids: list[str] | None) -> Users:
        """Return the distinct `user_ids` in order, or with None every user that a run serves."""
        if user_ids is None:
            return self.load_all().target_users
        user_ids = normalize_ids(pa.array(user_ids, pa.string())).unique().to_pylist()
        group, index = self._loaded or self._read_group(user_ids)
        user_indices, watch_counts = index.get_indexer(user_ids), group.users.interactions.counts
        for user_id, user_index in zip(user_ids, user_indices, strict=True):
            if user_index < 0 or not (watch_counts[user_index] or self._has_rows(user_id)):
                raise InputError(f"There is no user {user_id!r} with watches up to {self.date}.")
        return group.users.take(user_indices)

    def _read_group(self, user_ids: list[str] | None) -> tuple[UserGroup, pd.Index]:
        group = read_users(self.inputs, self.movie_ids, user_ids, self.date)
        return group, pd.Index(group.users.interactions.user_ids.to_pandas())

    def _has_rows(self, user_id: str) -> bool:
        """Return whether a run would serve a user who has watched no movie of the catalog."""
        return any(self.inputs.rows(kind, [user_id], self.date) for kind in ("users", "watches"))
