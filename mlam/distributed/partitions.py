"""The statistics pass: shuffles the input rows by user, groups them, and caches the result."""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from mlam.data.users import Users
from mlam.distributed.grouping import convert_to_seconds, group_users, sample_by_id
from mlam.ranking.statistics import InteractionStatistics, StatisticsCollector

WATCHES_PER_PARTITION = 1_000_000
# Beyond this many partitions, executors add up the summaries before the driver collects them.
MAX_COLLECTED_SUMMARIES = 32


@dataclass(frozen=True)
class PartitionSummary:
    """What the driver needs to know about some users. Summaries of disjoint users add up."""

    statistics: list[InteractionStatistics]  # one per collector
    counters: Counter[str]  # those of UserGroup, `future_watches` and `users_requested`
    segments: set[str]  # of the target users
    sample_tables: dict[str, pa.Table]  # the input rows of a uniform sample of the target users

    def __add__(self, other: PartitionSummary) -> PartitionSummary:
        return PartitionSummary(
            list(map(add, self.statistics, other.statistics, strict=True)),
            self.counters + other.counters,
            self.segments | other.segments,
            {
                kind: pa.concat_tables([rows, other.sample_tables[kind]])
                for kind, rows in self.sample_tables.items()
            },
        )


@dataclass(frozen=True)
class GroupingOptions:
    movie_ids: pa.Array
    collectors: list[StatisticsCollector]
    min_weight: float | None = None
    end_time: float = math.inf  # watches from this epoch second on are ignored
    current_time: float = math.inf  # watches after this epoch second count as `future_watches`
    sample_size: int = 0  # of `UserPartitions.user_sample`


@dataclass(frozen=True)
class UserPartitions:
    """Cached until `unpersist`. Row `i` of `frame` is in partition `i`; an empty one has no row."""

    frame: DataFrame  # `partition_index`, and `users`: the pickled Users to serve
    partition_count: int
    summary: PartitionSummary
    user_sample: Users

    def unpersist(self) -> None:
        self.frame.unpersist()


def choose_partition_count(frame: DataFrame, watch_count: int) -> int:
    """Return a multiple of the cores of `frame`'s session, so that no core idles at the end."""
    core_count = frame.sparkSession.sparkContext.defaultParallelism
    return core_count * max(1, math.ceil(watch_count / WATCHES_PER_PARTITION / core_count))


def build_partition_index(partition_count: int) -> Column:
    """Return the partition of each row's `user_id`."""
    return F.pmod(F.hash("user_id"), F.lit(partition_count))


def partition_users(
    frames: Mapping[str, DataFrame], options: GroupingOptions, partition_count: int
) -> UserPartitions:
    """Run one Spark job over `frames`, which has the keys and columns of `group_users`' tables."""
    if options.min_weight is None:
        frames = {**frames, "watches": frames["watches"].drop("weight")}
    columns = {kind: frame.columns for kind, frame in frames.items()}
    rows = reduce(
        partial(DataFrame.unionByName, allowMissingColumns=True),
        (
            frame.withColumn("kind_index", F.lit(kind_index).cast("byte"))
            for kind_index, frame in enumerate(frames.values())
        ),
    )
    spark, empty_rows = rows.sparkSession, _build_empty_table(rows)
    shared_options = spark.sparkContext.broadcast(options)

    def group_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if inputs := list(batches):
            table = pa.Table.from_batches(inputs).cast(empty_rows.schema)
            results = _summarize_rows(table, columns, shared_options.value, partition_count)
            values = [pa.array([pickle.dumps(result)]) for result in results]
            yield pa.record_batch(values, ["users", "summary"])

    frame = (
        rows.repartitionById(partition_count, build_partition_index(partition_count))
        .mapInArrow(group_partition, "users binary, summary binary")
        # The unique value stops Spark from reusing the cache of an earlier call on the same paths.
        .withColumns({"partition_index": F.spark_partition_id(), "cache_key": F.lit(uuid4().hex)})
        .persist()
    )
    try:
        summaries = frame.select("summary")
        if partition_count > MAX_COLLECTED_SUMMARIES:
            summaries = summaries.repartition(MAX_COLLECTED_SUMMARIES // 4)
            summaries = summaries.mapInArrow(_add_summaries, "summary binary")
        _, empty_summary = _summarize_rows(empty_rows, columns, options, partition_count)
        summary = sum((pickle.loads(row[0]) for row in summaries.collect()), empty_summary)
    except BaseException:
        frame.unpersist()
        raise
    sample = group_users(summary.sample_tables, options.movie_ids, options.min_weight)
    user_sample = sample_by_id(sample.target_users, options.sample_size)
    return UserPartitions(frame, partition_count, summary, user_sample)


def _build_empty_table(frame: DataFrame) -> pa.Table:
    """Its types, unlike those of a batch, do not depend on the session's settings."""
    return to_arrow_schema(frame.schema, timezone="UTC").empty_table()


def _summarize_rows(
    rows: pa.Table, columns: dict[str, list[str]], options: GroupingOptions, partition_count: int
) -> tuple[Users, PartitionSummary]:
    """Return the target users of one partition, and its summary."""
    tables = {
        kind: _filter_rows(rows.select(names), rows["kind_index"].to_numpy() == kind_index)
        for kind_index, (kind, names) in enumerate(columns.items())
    }
    times = convert_to_seconds(tables["watches"]["watched_at"])
    tables["watches"] = _filter_rows(tables["watches"], ~(times >= options.end_time))
    group = group_users(tables, options.movie_ids, options.min_weight)
    users = group.target_users
    counters = group.counters + Counter(
        future_watches=int((times > options.current_time).sum()), users_requested=len(users)
    )
    # With this margin the whole sample is the same for every partition count.
    sample_size = options.sample_size and 2 * options.sample_size // partition_count + 50
    sample_ids = sample_by_id(users, sample_size).interactions.user_ids
    return users, PartitionSummary(
        [collector.collect(group.users.interactions) for collector in options.collectors],
        counters,
        set(users.segments.unique().drop_null().to_pylist()),
        {kind: t.filter(pc.is_in(t["user_id"], sample_ids)) for kind, t in tables.items()},
    )


def _filter_rows(rows: pa.Table, row_mask: np.ndarray) -> pa.Table:
    return rows if row_mask.all() else rows.filter(row_mask)


def _add_summaries(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    values = (value.as_py() for batch in batches for value in batch["summary"])
    summaries = map(pickle.loads, values)
    if (first := next(summaries, None)) is not None:
        yield pa.record_batch({"summary": [pickle.dumps(sum(summaries, first))]})
