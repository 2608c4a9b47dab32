"""The jobs of a team on Spark ALS, with every advantage that mlam's own session has.

python benchmarks/als_job.py (prepare | fit | night | bare) DIRECTORY [BLOCK_SIZE] [small]
"""

import sys
from pathlib import Path

from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from mlam.settings import load_settings
from mlam.storage.session import start_spark

# (regParam, alpha)
PARAMETER_GRID = ((0.01, 1.0), (0.1, 1.0), (0.1, 5.0))


def build_estimator(regularization: float, alpha: float, iteration_count: int = 10) -> ALS:
    return ALS(
        rank=64,
        maxIter=iteration_count,
        implicitPrefs=True,
        regParam=regularization,
        alpha=alpha,
        numUserBlocks=2,
        numItemBlocks=2,
    )


def convert_to_integer(name: str) -> Column:
    """ALS needs integer ids, so each id must contain a distinct number."""
    return F.regexp_extract(name, r"\d+", 0).cast("int")


def prepare_model(spark: SparkSession, directory: Path) -> None:
    """Untimed: write the watches with integer ids, and a model to score with."""
    watches = spark.read.format("delta").load(str(directory / "home/tables/watches"))
    watches.select(
        convert_to_integer("user_id").alias("user"),
        convert_to_integer("movie_id").alias("item"),
        F.lit(1.0).alias("rating"),
    ).write.format("delta").mode("overwrite").save(str(directory / "als/watches"))
    estimator = build_estimator(*PARAMETER_GRID[0], iteration_count=2)
    estimator.fit(read_watches(spark, directory)).write().overwrite().save(
        str(directory / "als/model")
    )
    blas = spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance()  # type: ignore[union-attr]
    print("BLAS:", blas.getClass().getSimpleName())


def read_watches(spark: SparkSession, directory: Path) -> DataFrame:
    return spark.read.format("delta").load(str(directory / "als/watches"))


def write_lists(spark: SparkSession, directory: Path, model: ALSModel) -> None:
    """The nightly job: ten unseen movies for each user, one row each, to a Delta table."""
    seen = read_watches(spark, directory).groupBy("user").agg(F.collect_list("item").alias("seen"))
    # Filtering arrays is faster than exploding all 100 for an anti-join and a window.
    unseen = F.filter("recommendations", lambda entry: ~F.array_contains("seen", entry["item"]))
    lists = model.recommendForAllUsers(100).join(seen, "user", "inner")
    rows = lists.select("user", F.posexplode(F.slice(unseen, 1, 10))).select("user", "pos", "col.*")
    rows.write.format("delta").mode("overwrite").save(str(directory / "als/recommendations"))


def main(job: str, location: str, block_size: str = "4096", jvm: str = "large") -> None:
    directory = Path(location).resolve()
    spark = start_spark(load_settings(directory / "als"), small=jvm == "small")
    if job == "prepare":
        prepare_model(spark, directory)
    elif job == "fit":
        watches = read_watches(spark, directory).cache()
        for parameters in PARAMETER_GRID:
            build_estimator(*parameters).fit(watches)
    else:
        model = ALSModel.load(str(directory / "als/model")).setBlockSize(int(block_size))
        if job == "night":
            write_lists(spark, directory, model)
        else:
            model.recommendForAllUsers(10).write.format("noop").mode("overwrite").save()


if __name__ == "__main__":
    main(*sys.argv[1:])
