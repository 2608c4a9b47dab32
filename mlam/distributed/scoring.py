"""Lazy DataFrames of lists, audiences and pair scores, computed on cached user partitions."""

import math
import pickle
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import Accumulator, AccumulatorParam, Broadcast, TaskContext
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from mlam.data.ids import find_indices
from mlam.data.users import Users
from mlam.distributed import udfs
from mlam.distributed.conversion import map_partitions
from mlam.distributed.grouping import sample_by_id
from mlam.distributed.partitions import UserPartitions, build_partition_index
from mlam.distributed.udfs import ArmRankers, ListCounts
from mlam.errors import SetupError
from mlam.ranking.bounds import require_device

type Tables = Iterable[pa.Table]


class _ListCountsParam(AccumulatorParam[ListCounts]):
    def zero(self, value: ListCounts) -> ListCounts:
        return ListCounts()

    def addInPlace(self, value1: ListCounts, value2: ListCounts) -> ListCounts:
        return value1.merge(value2)


@dataclass(frozen=True)
class DistributedRanker:
    """Broadcast rankers and the users that they serve. A `schema` selects explained columns."""

    partitions: UserPartitions
    arms: ArmRankers
    shared_arms: Broadcast[ArmRankers]

    @classmethod
    def from_arms(cls, partitions: UserPartitions, arms: ArmRankers) -> DistributedRanker:
        context = partitions.frame.sparkSession.sparkContext
        return cls(partitions, arms, context.broadcast(arms))

    def rank_users(
        self,
        schema: StructType,
        *,
        user_ids: DataFrame | None = None,
        format_rows: Callable[[pa.Table], pa.Table] = lambda rows: rows,
    ) -> tuple[DataFrame, Accumulator[ListCounts]]:
        """Return every shelf's lists, and counts that are complete after an action on them.

        Args:
            user_ids: A `user_id` column that restricts the users. Unknown ones get no list.
            format_rows: Applied in the worker to each table, which holds whole lists in order.
        """
        shared_arms, counts = self.shared_arms, self._create_accumulator()

        def rank_partition(users: Users, *_: pa.Table) -> Tables:
            return map(format_rows, _generate_counted_lists(shared_arms.value, users, counts))

        if user_ids is None:
            return map_users(self.partitions.frame, rank_partition, schema), counts
        return self._map_requests(user_ids, rank_partition, schema), counts

    def count_lists(self, sample_size: int) -> Counter[str]:
        """Rank about `sample_size` users, or all if there are fewer, and discard the rows."""
        shared_arms, counts = self.shared_arms, self._create_accumulator()
        frame, partition_count = self.partitions.frame, self.partitions.partition_count
        user_count = self.partitions.summary.counters["users_requested"]
        max_users = user_count
        if sample_size < user_count:
            # A partition is itself a uniform sample, so one round of tasks is enough.
            core_count = frame.sparkSession.sparkContext.defaultParallelism
            needed_count = math.ceil(partition_count * sample_size / user_count)
            task_count = min(partition_count, max(core_count, needed_count))
            frame = frame.where(F.col("partition_index") < task_count)
            max_users = math.ceil(sample_size / task_count)

        def count_partition(users: Users) -> Tables:
            sample = sample_by_id(users, max_users)
            for _ in _generate_counted_lists(shared_arms.value, sample, counts):
                pass
            return []

        map_users(frame, count_partition, _parse_schema("rank int")).collect()
        return counts.value.sum_counters()

    def rank_audiences(
        self, schema: StructType, shelf_index: int, k: int, movie_ids: pa.Array | None = None
    ) -> DataFrame:
        """Return the `k` best users for each movie of a shelf, or for those among `movie_ids`."""
        catalog_ids = self.arms.primary_ranker.scorer.catalog.ids
        movie_mask = find_indices(catalog_ids, catalog_ids if movie_ids is None else movie_ids) >= 0
        select_candidates = partial(
            udfs.select_audience_candidates, shelf_index=shelf_index, movie_mask=movie_mask, k=k
        )
        candidates = map_users(
            self.partitions.frame,
            self.bind_ranker(select_candidates),
            _parse_schema("movie_id string, user_id string, score float"),
        )
        by_score = Window.partitionBy("movie_id").orderBy(F.desc("score"), "user_id")
        ranked = candidates.select(
            "user_id", "movie_id", F.row_number().over(by_score).alias("rank")
        )
        winners = ranked.where(F.col("rank") <= k)
        return self._map_requests(winners, self.bind_ranker(udfs.explain_pairs), schema)

    def score_pairs(self, pairs: DataFrame) -> DataFrame:
        """Add `score` to rows of `user_id` and `movie_id`. Unknown users and movies are dropped."""
        schema = _parse_schema("user_id string, movie_id string, score float")
        return self._map_requests(pairs, self.bind_ranker(udfs.score_pairs), schema)

    def bind_ranker(self, function: Callable[..., Tables]) -> Callable[..., Tables]:
        """Return `function` for workers, with the primary ranker as its first argument."""
        shared_arms = self.shared_arms
        return lambda *arguments: function(shared_arms.value.primary_ranker, *arguments)

    def _create_accumulator(self) -> Accumulator[ListCounts]:
        context = self.partitions.frame.sparkSession.sparkContext
        return context.accumulator(ListCounts(), _ListCountsParam())

    def _map_requests(
        self, requests: DataFrame, function: Callable[[Users, pa.Table], Tables], schema: StructType
    ) -> DataFrame:
        """Send each row of `requests` to the partition of its `user_id`.

        `function` gets the partition's requested users, and its requests. No request holds a null.
        """
        names, partition_count = requests.columns, self.partitions.partition_count

        def apply_function(rows: pd.DataFrame) -> Tables:
            request_mask = rows["users"].isna()
            if request_mask.all() or not request_mask.any():
                return []
            users = pickle.loads(rows["users"][~request_mask].item())
            table = pa.Table.from_pandas(rows.loc[request_mask, names], preserve_index=False)
            user_mask = find_indices(users.interactions.user_ids, table["user_id"]) >= 0
            return function(users.take(np.flatnonzero(user_mask)), table)

        rows = requests.withColumn("partition_index", build_partition_index(partition_count))
        rows = rows.unionByName(
            self.partitions.frame.select("partition_index", "users"), allowMissingColumns=True
        )
        rows = rows.repartitionById(partition_count, "partition_index")
        return map_partitions(rows, apply_function, schema)


def map_users(
    frame: DataFrame, function: Callable[[Users], Tables], schema: StructType
) -> DataFrame:
    """Apply `function` to each partition of `UserPartitions.frame`, in a pandas UDF."""
    return map_partitions(
        frame.select("users"), lambda rows: function(pickle.loads(rows["users"].item())), schema
    )


@cache
def start_python_daemon(spark: SparkSession) -> None:
    """Run one empty task, so that an executor imports mlam while the driver plans its first job."""
    task = spark.range(1, numPartitions=1)
    task.mapInArrow(lambda batches: batches, task.schema).collect()


def require_executor_device(spark: SparkSession, device: str) -> None:
    """Run one task per core, each of which raises SetupError if its executor lacks `device`."""

    def check_device(rows: pd.DataFrame) -> Tables:
        try:
            require_device(device)
        except SetupError as error:
            raise SetupError(f"On the executor {socket.gethostname()}: {error}") from error
        return []

    tasks = spark.range(spark.sparkContext.defaultParallelism)
    map_partitions(tasks, check_device, tasks.schema).collect()


def _generate_counted_lists(
    arms: ArmRankers, users: Users, counts: Accumulator[ListCounts]
) -> Iterator[pa.Table]:
    counters: Counter[str] = Counter()
    listed_mask = np.zeros(len(arms.primary_ranker.scorer.catalog), bool)
    yield from udfs.generate_lists(arms, users, counters, listed_mask)
    task_context = TaskContext.get()
    counts.add(
        ListCounts({task_context.partitionId() if task_context else 0: counters}, listed_mask)
    )


def _parse_schema(ddl: str) -> StructType:
    return cast(StructType, StructType.fromDDL(ddl))
