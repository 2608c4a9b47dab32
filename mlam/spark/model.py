"""The fitted model. It ranks through the same code as `mlam score`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Self
from uuid import uuid4

from pyspark.ml import Model
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, FloatType, StringType, StructField, StructType

from mlam.distributed.scoring import map_users
from mlam.errors import InputError, SettingsError
from mlam.settings import load_settings
from mlam.spark import results
from mlam.spark.frames import (
    complete_movies,
    convert_movies,
    convert_watches,
    resolve_columns,
    select_id,
)
from mlam.spark.params import SharedParams
from mlam.spark.persistence import load_state, save_state
from mlam.spark.state import ModelState
lazy from mlam.storage.registry import load_registered, load_snapshot

_FACTORS_SCHEMA = StructType().add("id", StringType()).add("features", ArrayType(FloatType()))


class MLAMModel(Model, SharedParams, MLReadable["MLAMModel"], MLWritable):
    """The result of `MLAM.fit`, with the methods of `ALSModel`.

    The first call groups the watches by user and caches them on the executors, until `unpersist`.
    """

    def __init__(self, state: ModelState | None = None) -> None:
        super().__init__()
        if state:
            self._state = state

    @classmethod
    def from_registry(
        cls,
        home: str | Path = "mlam-home",
        version: str | int = "champion",
        config: str | Path | None = None,
        *,
        overrides: Sequence[str] = (),
    ) -> Self:
        """Return a model of `mlam train`, with its catalog at that time and no watches."""
        settings = load_settings(home, config, overrides)
        registered = load_registered(settings, str(version))
        movies = complete_movies(load_snapshot(settings, registered.version))
        model = cls(ModelState(registered.model, settings, movies, None))
        return model._setDefault(userCol="user_id", itemCol="movie_id", timestampCol="watched_at")

    def setWatches(self, watches: DataFrame) -> Self:
        """Replace all the watches. Users that training never saw get lists too."""
        columns = resolve_columns(self, watches)
        converted = convert_watches(watches, columns, self.getImplicitPrefs(), self._state.settings)
        self._replace_state(replace(self._state, watches=converted, reads_saved_files=False))
        return self._setDefault(userCol=columns["userCol"], itemCol=columns["itemCol"])

    def setMovies(self, movies: DataFrame) -> Self:
        """Replace the catalog. A movie that `movies` lacks is no longer recommended."""
        converted = convert_movies(movies, self.getItemCol(), self._state.settings)
        self._replace_state(replace(self._state, movies=converted))
        return self

    def recommendForAllUsers(self, numItems: int) -> DataFrame:
        """Return `userCol` and `recommendations`: unseen movies, best first, with reasons."""
        ranker = self._state.get_ranker(_validate_count("numItems", numItems))
        return results.recommend_movies(ranker, None, self._get_result_format())

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:
        """As `recommendForAllUsers`, for the users in `dataset` that have watches."""
        user_ids = dataset.select(select_id(dataset, self.getUserCol(), "userCol").alias("user_id"))
        ranker = self._state.get_ranker(_validate_count("numItems", numItems))
        return results.recommend_movies(ranker, user_ids.dropna(), self._get_result_format())

    def recommendForAllItems(self, numUsers: int) -> DataFrame:
        """Return `itemCol` and `recommendations`: the best users who have not seen the movie."""
        k = _validate_count("numUsers", numUsers)
        return results.recommend_users(self._state.get_ranker(), None, k, self._get_result_format())

    def recommendForItemSubset(self, dataset: DataFrame, numUsers: int) -> DataFrame:
        """As `recommendForAllItems`, for the movies in `dataset`."""
        k = _validate_count("numUsers", numUsers)
        items = dataset.select(select_id(dataset, self.getItemCol(), "itemCol")).distinct()
        ranker, movie_ids = self._state.get_ranker(), items.toArrow()[0].combine_chunks()
        return results.recommend_users(ranker, movie_ids, k, self._get_result_format())

    @property
    def rank(self) -> int:
        """The length of the `features` in `itemFactors`. Training chooses it."""
        return len(self._state.model.factor_weights)

    @property
    def itemFactors(self) -> DataFrame:
        """`id` and `features`: unit embeddings, whose dot product is two movies' similarity."""
        scorer = self._state.get_ranker().arms.primary_ranker.scorer
        watches = self._state.get_watches()
        rows = results.build_factors(scorer.catalog.ids, scorer.normalized_embeddings)
        factors = watches.frame.sparkSession.createDataFrame(rows, _FACTORS_SCHEMA)
        return factors.withColumn("id", F.col("id").cast(watches.item_type))

    @property
    def userFactors(self) -> DataFrame:
        """`id` and `features`. A product with `itemFactors` is not the score: use `transform`."""
        ranker = self._state.get_ranker()
        generate_factors = ranker.bind_ranker(results.generate_user_factors)
        factors = map_users(ranker.partitions.frame, generate_factors, _FACTORS_SCHEMA)
        return factors.withColumn("id", F.col("id").cast(self._state.get_watches().user_type))

    def unpersist(self) -> Self:
        """Free the cached watches and the broadcast model. A later call builds them again."""
        self._state.unpersist()
        return self

    def write(self) -> MLWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> MLReader[MLAMModel]:
        return _ModelReader()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        strategy, prediction_name = self._get_cold_start_strategy(), self.getPredictionCol()
        if prediction_name in dataset.columns:
            raise InputError(f"predictionCol is {prediction_name!r}, which the DataFrame has.")
        user_id = select_id(dataset, self.getUserCol(), "userCol")
        movie_id = select_id(dataset, self.getItemCol(), "itemCol")
        pairs = dataset.select(user_id.alias("user_id"), movie_id.alias("movie_id"))
        names = [f"mlam_{uuid4().hex}" for _ in range(3)]
        scores = self._state.get_ranker().score_pairs(pairs.dropna().distinct()).toDF(*names)
        condition = (user_id == scores[0]) & (movie_id == scores[1])
        rows = dataset.join(scores, condition, "inner" if strategy == "drop" else "left")
        prediction = F.coalesce(scores[2], F.lit(float("nan")).cast("float"))
        return rows.withColumn(prediction_name, prediction).drop(*names)

    def _get_result_format(self) -> results.ResultFormat:
        watches = self._state.get_watches()
        return results.ResultFormat(
            StructField(self.getUserCol(), watches.user_type),
            StructField(self.getItemCol(), watches.item_type),
            self.getIncludeAttributions(),
        )

    def _replace_state(self, state: ModelState) -> None:
        self._state.unpersist()
        self._state = state


def _validate_count(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise SettingsError(f"{name} is {value!r}, expected a positive integer.")
    return int(value)


class _ModelWriter(MLWriter):
    def __init__(self, instance: MLAMModel) -> None:
        super().__init__()
        self.instance = instance

    def save(self, path: str) -> None:
        state = self.instance._state
        if self.shouldOverwrite and state.watches and state.reads_saved_files:
            # The watches may be a scan of `path`, which is about to be deleted.
            frame = state.watches.frame.localCheckpoint()
            watches = state.watches._replace(frame=frame, movie_ids=frame.select("movie_id"))
            self.instance._replace_state(replace(state, watches=watches, reads_saved_files=False))
        super().save(str(path))

    def saveImpl(self, path: str) -> None:
        save_state(self.instance, self.instance._state, path, self.sparkSession)


class _ModelReader(MLReader[MLAMModel]):
    def load(self, path: str) -> MLAMModel:
        model = MLAMModel()
        model._state = load_state(model, path, self.sparkSession)
        return model
