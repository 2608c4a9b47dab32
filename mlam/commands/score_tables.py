"""The writes of `mlam score`: one commit for each table."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from mlam.commands.score_checks import LIST_COUNTS
from mlam.distributed.scoring import DistributedRanker
from mlam.distributed.udfs import ArmRankers
from mlam.explanation.similar import rank_similar_movies
from mlam.ranking.nightly import export_activity
from mlam.ranking.scorer import Scorer
from mlam.storage.runs import Run
from mlam.storage.session import override_conf
from mlam.storage.table import Table

NEW_RELEASES_INDEX = 1
# Session properties for the duration of the large write.
_WRITE_PROPERTIES = {
    # Spark otherwise sorts every row by its partition column, which is constant.
    "spark.sql.maxConcurrentOutputFileWriters": "4",
    # Looking each text up in a dictionary costs a quarter of the write, and Zstandard finds the
    # repeats anyway.
    "parquet.enable.dictionary": "false",
    "spark.sql.parquet.compression.codec": "zstd",
    "parquet.compression.codec.zstd.level": "1",
    # Minima and maxima of the explanations cost about a sixth of the write, and prune no query.
    "parquet.size.statistics.enabled": "false",
    "parquet.column.statistics.enabled": "false",
    **{f"parquet.column.statistics.enabled#{name}": "true" for name in ("shelf", "user_id")},
}


def append_trends(table: Table, run: Run, arms: ArmRankers) -> None:
    """Append one set of rows per model version. After a rollback, run_id finds the right set."""
    scorers: dict[str, Scorer] = {}
    for index in arms.primary_index, *range(len(arms.rankers)):
        scorers.setdefault(arms.constants[index]["model_version"], arms.rankers[index].scorer)
    constants = {"run_date": run.row["run_date"], "run_id": run.run_id}
    table.append(
        pa.concat_tables(
            table.schema.conform(export_activity(scorer), model_version=version, **constants)
            for version, scorer in scorers.items()
        )
    )


def publish_lists(table: Table, run: Run, ranker: DistributedRanker, since: int | None) -> None:
    """Score inside the write. A failed batch check aborts the commit."""
    rows, counts = ranker.rank_users(_select_computed_columns(table))
    with override_conf(rows.sparkSession, _WRITE_PROPERTIES):
        table.publish(_add_run_columns(rows, run), run.row["run_date"], run.run_id, since)
    counters = counts.value.sum_counters()
    run.record(**{name: counters[name] for name in LIST_COUNTS})


def publish_similar_movies(
    table: Table, run: Run, ranker: DistributedRanker, since: int | None
) -> None:
    primary = ranker.arms.primary_ranker
    movie_indices, k = primary.shelves[0].movie_indices, primary.settings.top_k
    rows = table.schema.conform(
        rank_similar_movies(primary.scorer, movie_indices, k),
        **{name: run.row[name] for name in ("run_date", "run_id", "model_version")},
    )
    table.publish(rows, run.row["run_date"], run.run_id, since)


def publish_audiences(table: Table, run: Run, ranker: DistributedRanker, since: int | None) -> None:
    k = ranker.arms.primary_ranker.settings.top_k
    rows = ranker.rank_audiences(_select_computed_columns(table), NEW_RELEASES_INDEX, k)
    rows = rows.withColumn("model_version", F.lit(run.row["model_version"]))
    table.publish(_add_run_columns(rows, run), run.row["run_date"], run.run_id, since)


def _select_computed_columns(table: Table) -> StructType:
    return StructType([f for f in table.schema.spark if f.name not in ("run_date", "run_id")])


def _add_run_columns(rows: DataFrame, run: Run) -> DataFrame:
    run_date = F.lit(run.row["run_date"].isoformat()).cast("date")
    return rows.withColumns({"run_date": run_date, "run_id": F.lit(run.run_id)})
