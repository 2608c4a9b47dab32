"""Reads users to the driver, for training, evaluation and notebooks."""

import datetime as dt

import pyarrow as pa
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql import functions as F

from mlam.data.interactions import Interactions
from mlam.distributed.grouping import UserGroup, build_interactions, group_users
from mlam.storage.exceptions import translate_exceptions
lazy from mlam.storage.inputs import Inputs

_HASH_BUCKET_COUNT = 1 << 30


def read_users(
    inputs: Inputs, movie_ids: pa.Array, user_ids: list[str] | None, as_of: dt.date | None = None
) -> UserGroup:
    """Return `user_ids`, or all users, as a run groups them. Local tables need no Spark session."""
    tables = {
        kind: rows
        for kind in ("watches", "users", "blocks", "impressions")
        if (rows := inputs.rows(kind, user_ids, as_of)) is not None
    }
    if user_ids is not None:
        tables["targets"] = pa.table({"user_id": pa.array(user_ids, pa.string())})
    return group_users(tables, movie_ids, inputs.settings.watches.min_weight)


@translate_exceptions()
def sample_interactions(
    inputs: Inputs, movie_ids: pa.Array, max_watches: int, seed: int, as_of: dt.date | None = None
) -> Interactions:
    """Return whole users, selected by a hash of their ids, with about `max_watches` at most."""
    share = max_watches / max(1, inputs.count_watches())
    if share >= 1:
        watches = inputs.rows("watches", as_of=as_of)
    else:
        watches = sample_watches(inputs.watches(as_of), share, seed).toArrow()
    return build_interactions(watches, movie_ids, inputs.settings.watches.min_weight)


def sample_watches(watches: DataFrame, share: float, seed: int) -> DataFrame:
    """Return all the rows of `share` of the users."""
    bucket = F.pmod(F.xxhash64("user_id", F.lit(seed)), F.lit(_HASH_BUCKET_COUNT))
    return watches.where(bucket < share * _HASH_BUCKET_COUNT)
