"""Groups Arrow rows of the input tables by user. Runs in workers and notebooks, without Spark."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlam.data.ids import find_indices, normalize_segments
from mlam.data.interactions import Interactions
from mlam.data.users import Impressions, Users
from mlam.errors import InputError

PROMOTION_SAMPLE_SIZE = 5_000


@dataclass(frozen=True)
class UserGroup:
    users: Users
    target_mask: np.ndarray  # [users]: whether the user gets lists. Statistics cover every user.
    counters: Counter[str]  # of input rows that had no effect, named as the columns of `runs`

    @property
    def target_users(self) -> Users:
        return self.users.take(np.flatnonzero(self.target_mask))


def group_users(
    tables: Mapping[str, pa.Table], movie_ids: pa.Array, min_weight: float | None = None
) -> UserGroup:
    """Group the rows of some users, all of whose rows are present.

    Args:
        tables: `watches`, and optionally `users`, `blocks` and `impressions`, with the columns of
            schemas/. The target users are the `user_id` column of `targets` if that key is
            present, else of `users`, else of `watches`.
        movie_ids: The catalog's ids.
        min_weight: The setting watches.min_weight.
    """
    roster_ids = [tables[kind]["user_id"] for kind in ("users", "targets") if kind in tables]
    watches = tables["watches"]
    movie_indices, counters = _find_watched_movies(watches, movie_ids, min_weight)
    interactions = _group_watches(watches, movie_indices, roster_ids)
    user_ids, users = interactions.user_ids, Users.from_interactions(interactions)
    if "users" in tables:
        users = _add_profiles(users, tables["users"])
    if "blocks" in tables:
        blocks = tables["blocks"].filter(pc.is_in(tables["blocks"]["user_id"], user_ids))
        blocked_indices = find_indices(blocks["movie_id"], movie_ids)
        counters["unmatched_blocks"] = len(tables["blocks"]) - int((blocked_indices >= 0).sum())
        users = replace(users, blocked=_group_watches(blocks, blocked_indices, [user_ids]))
    if "impressions" in tables:
        rows = tables["impressions"]
        impressions = Impressions.from_rows(
            len(user_ids),
            find_indices(rows["user_id"], user_ids),
            find_indices(rows["movie_id"], movie_ids),
            convert_to_seconds(rows["shown_at"]),
        )
        users = replace(users, impressions=impressions)
    target_mask = np.ones(len(users), bool)
    if roster_ids:
        target_mask = find_indices(user_ids, roster_ids[-1]) >= 0
    return UserGroup(users, target_mask, counters)


def build_interactions(
    watches: pa.Table, movie_ids: pa.Array, min_weight: float | None = None
) -> Interactions:
    """Group rows of the watches table. A user whose rows are all ignored has no watches."""
    return _group_watches(watches, _find_watched_movies(watches, movie_ids, min_weight)[0], [])


def sample_by_id(users: Users, size: int = PROMOTION_SAMPLE_SIZE) -> Users:
    """Return the `size` users with the lowest id hashes: a uniform sample that can be merged."""
    user_ids = users.interactions.user_ids.to_pylist() if size else []
    hashes = [hashlib.blake2b(user_id.encode(), digest_size=8).digest() for user_id in user_ids]
    return users.take(np.sort(np.argsort(np.frombuffer(b"".join(hashes), ">u8"))[:size]))


def convert_to_seconds(timestamps: pa.ChunkedArray) -> np.ndarray:
    """Return seconds since 1970, with NaN for null."""
    microseconds = timestamps.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
    return microseconds.to_numpy() / 1e6


def _find_watched_movies(
    watches: pa.Table, movie_ids: pa.Array, min_weight: float | None
) -> tuple[np.ndarray, Counter[str]]:
    """Return each row's catalog index, or -1 for a row that is ignored, and counts of those."""
    movie_indices = find_indices(watches["movie_id"], movie_ids)
    counters = Counter(unknown_watches=int((movie_indices < 0).sum()))
    if min_weight is not None and "weight" in watches.column_names:
        short_mask = (watches["weight"].to_numpy() < np.float32(min_weight)) & (movie_indices >= 0)
        counters["short_watches"] = int(short_mask.sum())
        movie_indices = np.where(short_mask, -1, movie_indices)
    return movie_indices, counters


def _group_watches(
    rows: pa.Table, movie_indices: np.ndarray, extra_user_ids: list[pa.Array | pa.ChunkedArray]
) -> Interactions:
    """`extra_user_ids` are present in the result even if they have no rows."""
    times, ratings = np.full((2, len(rows)), np.nan)
    if "watched_at" in rows.column_names:
        times = convert_to_seconds(rows["watched_at"])
    if "rating" in rows.column_names:
        ratings = rows["rating"].to_numpy()
    user_ids = pa.concat_tables(
        pa.table({"user_id": ids}) for ids in (rows["user_id"], *extra_user_ids)
    )["user_id"].combine_chunks()
    padding = (0, len(user_ids) - len(rows))
    return Interactions.from_plays(
        user_ids,
        np.pad(movie_indices, padding, constant_values=-1),
        np.pad(times, padding),
        np.pad(ratings, padding),
    )


def _add_profiles(users: Users, profiles: pa.Table) -> Users:
    """A user with several rows gets the lowest age limit, and must have one segment."""
    user_ids, listed_ids = users.interactions.user_ids, profiles["user_id"].combine_chunks()
    segments = normalize_segments(profiles["segment"].combine_chunks())
    first_segments = segments.take(find_indices(listed_ids, listed_ids))
    conflicts = listed_ids.filter(
        pc.not_equal(first_segments.fill_null(""), segments.fill_null(""))
    )
    if len(conflicts):
        raise InputError(f"The users table gives the user {conflicts[0].as_py()!r} two segments.")
    age_limits = np.full(len(users), np.nan)
    if "age_limit" in profiles.column_names:
        listed_limits = profiles["age_limit"].cast(pa.float64()).to_numpy()
        np.fmin.at(age_limits, find_indices(listed_ids, user_ids), listed_limits)
    segments = segments.take(pc.index_in(user_ids, listed_ids))
    return replace(users, segments=segments, age_limits=age_limits)
