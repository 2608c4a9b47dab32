"""Spark's own recommender, as a baseline."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
lazy from pyspark import SparkContext
lazy from pyspark.ml.recommendation import ALS

from mlam.evaluation.folds import Fold
from mlam.evaluation.rankers import DenseRanker, Method
lazy from mlam.storage.session import start_spark

RANK = 64
ITERATIONS = 10
WATCHES_PER_BLOCK = 2_000_000


def fit_spark_als(fold: Fold, alpha: float, penalty: float) -> DenseRanker:
    # For a JVM that has yet to start: Spark runs a task per core, and BLAS threads slow them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    spark = start_spark(fold.context.settings)
    # Below this threshold the rows would live in the query plan, and fill the driver's memory.
    spark.conf.set("spark.sql.execution.arrow.localRelationThreshold", "0")
    watches = pa.table(
        {
            "user": fold.train.user_indices.astype(np.int32),
            "item": fold.train.movie_indices,
            "rating": np.ones(len(fold.train.movie_indices), np.float32),
        }
    )
    block_count = max(spark.sparkContext.defaultParallelism, len(watches) // WATCHES_PER_BLOCK)
    als = ALS(
        rank=RANK,
        maxIter=ITERATIONS,
        implicitPrefs=True,
        alpha=alpha,
        regParam=penalty,
        numUserBlocks=block_count,
        numItemBlocks=block_count,
        checkpointInterval=3,
        seed=fold.seed,
    )
    user_factors, movie_factors = (np.zeros((n, RANK), np.float32) for n in fold.matrix.shape)
    with _enable_checkpoints(spark.sparkContext):
        model = als.fit(spark.createDataFrame(watches))
        for factors, frame in (user_factors, model.userFactors), (movie_factors, model.itemFactors):
            rows = frame.toArrow()
            factors[rows["id"].to_numpy()] = np.stack(rows["features"].to_numpy())
    candidate_factors = movie_factors[fold.candidates]
    return DenseRanker(fold, lambda user_indices: user_factors[user_indices] @ candidate_factors.T)


@contextmanager
def _enable_checkpoints(context: SparkContext) -> Iterator[None]:
    """Without checkpoints, ALS's lineage can overflow the JVM's stack.

    A cluster needs a shared directory, which is the user's `spark.checkpoint.dir`.
    """
    if context.getCheckpointDir() or not str(context.master).startswith("local"):
        yield
        return
    with tempfile.TemporaryDirectory() as directory:
        context.setCheckpointDir(f"file:{directory}")
        try:
            yield
        finally:
            context.setCheckpointDir(None)  # type: ignore[arg-type]


SPARK_ALS = Method(
    "spark als", fit_spark_als, [{"alpha": 1, "penalty": 0.1}, {"alpha": 10, "penalty": 0.5}]
)
