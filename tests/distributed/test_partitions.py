"""The Spark side on plain DataFrames, with no home."""

import datetime as dt
import json
from types import SimpleNamespace

import pyarrow as pa
import pytest
from pyspark.sql.types import StructType

from mlam.distributed import partitions as partitions_module
from mlam.distributed.conversion import map_partitions
from mlam.distributed.partitions import GroupingOptions, partition_users
from mlam.distributed.scoring import map_users, require_executor_device
from mlam.errors import SetupError
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.schemas import load_schema

NOON = dt.datetime(2024, 1, 10, 12, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)
LARGE_ID = "9007199254740993"


def build_frame(spark, kind, *rows):
    schema = load_schema(kind)
    records = [dict(zip(schema.columns, row, strict=False)) for row in rows]
    return spark.createDataFrame(pa.Table.from_pylist(records, schema.arrow))


def test_each_user_arrives_whole_and_summaries_add_up(spark, monkeypatch):
    monkeypatch.setattr(partitions_module, "MAX_COLLECTED_SUMMARIES", 4)
    frames = {
        "watches": build_frame(
            spark,
            "watches",
            ("007", "a", NOON, 4.0, 90.0),
            ("007", "0", NOON + 12 * HOUR, None, 90.0),
            ("7", "0", None, None, None),
            ("7", "-1", NOON, None, 0.2),
            ("é", "deleted", NOON, None, None),
            (LARGE_ID, "-1", NOON + HOUR, None, 1.0),
            ("unlisted", "a", NOON, None, None),
        ),
        "users": build_frame(spark, "users", ("7", "kids", 7), ("007",), ("é",), (LARGE_ID,)),
        "blocks": build_frame(spark, "blocks", ("7", "a"), ("7", "deleted")),
        "impressions": build_frame(spark, "impressions", ("é", "0", NOON)),
    }
    collector = SimpleNamespace(collect=len)
    options = GroupingOptions(
        pa.array(["-1", "0", "a"]),
        [collector],
        min_weight=1,
        end_time=(NOON + 12 * HOUR).timestamp(),
        current_time=NOON.timestamp(),
        sample_size=100,
    )
    partitions = partition_users(frames, options, 5)

    def describe_users(users):
        for index, user_id in enumerate(users.interactions.user_ids.to_pylist()):
            user = users.take(pa.array([index]).to_numpy())
            lists = (user.interactions, user.blocked, user.impressions)
            description = [user_id, *(rows.movie_indices.tolist() for rows in lists)]
            yield pa.table({"user": [json.dumps(description)]})

    rows = map_users(partitions.frame, describe_users, StructType.fromDDL("user string")).collect()
    partitions.unpersist()
    assert sorted(json.loads(row.user) for row in rows) == [
        ["007", [2], [], []],
        ["7", [1], [2], []],
        [LARGE_ID, [0], [], []],
        ["é", [], [], [1]],
    ]
    summary = partitions.summary
    assert (summary.statistics, summary.segments) == ([5], {"kids"})
    assert summary.counters == {
        "users_requested": 4,
        "future_watches": 2,
        "unknown_watches": 1,
        "short_watches": 1,
        "unmatched_blocks": 1,
    }
    assert partitions.user_sample.segments.to_pylist() == [None, "kids", None, None]


def test_nested_and_encoded_columns_reach_spark_unchanged(spark):
    def generate_tables(rows):
        texts = pa.array(["é", None, "é"]).dictionary_encode()
        entries = pa.StructArray.from_arrays([texts, pa.array([2**62 + 1, None, 3])], ["a", "b"])
        yield pa.table({"entries": pa.ListArray.from_arrays([0, 2, 2, 3], entries)})

    schema = StructType.fromDDL("entries array<struct<a: string, b: long>>, absent int")
    rows = map_partitions(spark.range(1, numPartitions=2), generate_tables, schema).collect()
    assert rows == [([("é", 2**62 + 1), (None, None)], None), ([], None), ([("é", 3)], None)]


def test_executor_without_gpu_is_named(spark):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("This machine has a GPU.")
    with pytest.raises(SetupError, match=r"executor .* no GPU"), translate_exceptions():
        require_executor_device(spark, "cuda")
