"""Gives explained rows the nested shape and the id types of ALS's results."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType, StructField, StructType

from mlam.data.users import Users
from mlam.distributed.scoring import DistributedRanker
from mlam.explanation.ranker import ExplainingRanker
from mlam.ranking.pair_scores import SCORE_PARTS
from mlam.storage.schemas import load_schema

_REASON_COLUMNS = ("reason", "reason_type", "title", *SCORE_PARTS)
_ATTRIBUTION_COLUMNS = ("reason_parts", "sentences", "words", "cast_members", "because_watched")


class ResultFormat(NamedTuple):
    user_field: StructField  # the caller's name and type
    item_field: StructField
    has_attributions: bool

    def list_fields(self, *names: str) -> list[StructField]:
        """Return the fields `names`, `score` and the explanation, typed as in schemas/."""
        names += ("score", *_REASON_COLUMNS, *(_ATTRIBUTION_COLUMNS * self.has_attributions))
        schema = load_schema("recommendations").spark
        return [StructField(name, schema[name].dataType) for name in names]


def recommend_movies(
    ranker: DistributedRanker, user_ids: DataFrame | None, result_format: ResultFormat
) -> DataFrame:
    """Return one row per user. The worker nests each list, so nothing is shuffled afterwards."""
    entry = StructType(result_format.list_fields("movie_id"))
    schema = StructType().add("user_id", StringType()).add("recommendations", ArrayType(entry))
    nest_lists = partial(_nest_lists, names=entry.names)
    lists, _ = ranker.rank_users(schema, user_ids=user_ids, format_rows=nest_lists)
    return _restore_ids(lists, result_format.user_field, result_format.item_field, entry)


def recommend_users(
    ranker: DistributedRanker, movie_ids: pa.Array | None, k: int, result_format: ResultFormat
) -> DataFrame:
    """Return one row per movie."""
    entry = StructType(result_format.list_fields("user_id"))
    schema = StructType(result_format.list_fields("movie_id", "rank", "user_id"))
    ranked_entries = F.sort_array(
        F.collect_list(F.struct("rank", F.struct(*entry.names).alias("entry")))
    )
    lists = ranker.rank_audiences(schema, 0, k, movie_ids).groupBy("movie_id")
    nested = lists.agg(ranked_entries["entry"].alias("recommendations"))
    return _restore_ids(nested, result_format.item_field, result_format.user_field, entry)


def generate_user_factors(ranker: ExplainingRanker, users: Users) -> Iterator[pa.Table]:
    for user_batch in ranker.iter_batches(users):
        yield build_factors(user_batch.interactions.user_ids, user_batch.user_embeddings.vectors)


def build_factors(ids: pa.Array, embeddings: np.ndarray) -> pa.Table:
    """Return `id` and `features` for [len(ids), size] `embeddings`."""
    offsets = np.arange(len(ids) + 1, dtype=np.int32) * embeddings.shape[1]
    features = pa.ListArray.from_arrays(offsets, embeddings.astype(np.float32).ravel())
    return pa.table({"id": ids, "features": features})


def _nest_lists(rows: pa.Table, names: list[str]) -> pa.Table:
    starts = np.flatnonzero(rows["rank"].to_numpy() == 1)
    offsets = np.append(starts, len(rows)).astype(np.int32)
    entries = rows.select(names).to_struct_array().combine_chunks()
    lists = pa.ListArray.from_arrays(offsets, entries)
    return pa.table({"user_id": rows["user_id"].take(starts), "recommendations": lists})


def _restore_ids(
    lists: DataFrame, key_field: StructField, entry_field: StructField, entry: StructType
) -> DataFrame:
    """A struct cast goes by position, so it renames the id and the score and converts the id."""
    _, score_field, *other_fields = entry.fields
    fields = [entry_field, StructField("rating", score_field.dataType), *other_fields]
    return lists.select(
        lists[0].cast(key_field.dataType).alias(key_field.name),
        lists["recommendations"].cast(ArrayType(StructType(fields))).alias("recommendations"),
    )
