"""The steps of speed.py that use mlam as a library.

python benchmarks/mlam_job.py generate DIRECTORY USERS MOVIES WATCHES
python benchmarks/mlam_job.py (tables | model | bare) DIRECTORY [small]
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from mlam.settings import load_settings
from mlam.storage.session import start_spark
lazy from mlam.datasets.synthetic import generate_dataset
lazy from mlam.spark import MLAMModel

IMPRESSIONS_PER_USER = 10


def write_dataset(directory: Path, user_count: int, movie_count: int, watch_count: int) -> None:
    dataset = generate_dataset(user_count, movie_count, watch_count)
    pq.write_table(dataset.movies, directory / "movies.parquet")
    pq.write_table(dataset.watches, directory / "watches.parquet")


def write_tables(spark: SparkSession, directory: Path) -> None:
    """Write a team's own tables: watches with deletion vectors, and yesterday's impressions."""
    watches = spark.read.format("delta").load(str(directory / "home/tables/watches"))
    path = directory / "own/watches"
    writer = watches.write.format("delta").option("delta.enableDeletionVectors", "true")
    writer.mode("overwrite").save(str(path))
    # One row in a thousand, so that every file has a deletion vector.
    spark.sql(f"DELETE FROM delta.`{path}` WHERE pmod(hash(user_id, movie_id), 1000) = 0")
    lists = spark.read.format("delta").load(str(directory / "home/tables/recommendations"))
    shown = lists.where((F.col("shelf") == "for_you") & (F.col("rank") <= IMPRESSIONS_PER_USER))
    shown_at = F.current_timestamp() - F.make_dt_interval(F.lit(1))
    impressions = shown.select("user_id", "movie_id", shown_at.alias("shown_at"))
    impressions.write.format("delta").mode("overwrite").save(str(directory / "own/impressions"))


def save_model(spark: SparkSession, directory: Path) -> None:
    watches = spark.read.format("delta").load(str(directory / "home/tables/watches"))
    model = MLAMModel.from_registry(directory / "home").setWatches(watches)
    model.write().overwrite().save(str(directory / "spark-model"))


def main(job: str, location: str, *arguments: str) -> None:
    directory = Path(location).resolve()
    if job == "generate":
        return write_dataset(directory, *map(int, arguments))
    spark = start_spark(load_settings(directory / "home"), small="small" in arguments)
    if job == "bare":
        lists = MLAMModel.load(str(directory / "spark-model")).recommendForAllUsers(10)
        return lists.write.format("noop").mode("overwrite").save()
    return {"tables": write_tables, "model": save_model}[job](spark, directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
