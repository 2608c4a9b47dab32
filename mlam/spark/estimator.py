"""The estimator: samples users to the driver, and trains there."""

from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.param import TypeConverters
from pyspark.ml.recommendation import _ALSParams
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame

from mlam.data.catalog import parse_catalog
from mlam.distributed.grouping import build_interactions
from mlam.distributed.readers import sample_watches
from mlam.settings import load_settings
from mlam.spark.frames import convert_movies, convert_watches, list_watched_movies, resolve_columns
from mlam.spark.model import MLAMModel
from mlam.spark.params import SharedParams, declare_param, make_getter, make_setter
from mlam.spark.persistence import load_metadata, save_metadata
from mlam.spark.state import ModelState
from mlam.storage.exceptions import translate_exceptions
lazy from mlam.training.train import train_model
lazy from mlam.training.word_vectors import open_word_vectors


class MLAM(Estimator[MLAMModel], SharedParams, _ALSParams, MLReadable["MLAM"], MLWritable):
    """A replacement for `pyspark.ml.recommendation.ALS` that explains its recommendations.

    It takes every parameter of ALS by keyword. Those of the ALS solver have no effect.

    Args:
        movies: A DataFrame with `itemCol` and any of title, story, cast, genres and year.
        timestampCol: The time of each watch: a timestamp, a date, an epoch number or text.
        includeAttributions: Adds sentences, words, cast members and source watches to results.
        overrides: Settings of conf/default.yaml, as "key=value" strings.
    """

    overrides = declare_param(
        "overrides", "settings of mlam, as key=value strings", TypeConverters.toListString
    )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._movies: DataFrame | None = None
        self._setDefault(seed=0, overrides=[])
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        self._movies = params.pop("movies", self._movies)
        if unknown_names := [name for name in params if not hasattr(type(self), name)]:
            raise TypeError(f"MLAM has no parameter {unknown_names[0]!r}.")
        return self._set(**params)

    def setMovies(self, movies: DataFrame | None) -> Self:
        return self.setParams(movies=movies)

    def setNumBlocks(self, value: int) -> Self:
        return self._set(numUserBlocks=value, numItemBlocks=value)

    getOverrides = make_getter("overrides")
    setOverrides = make_setter("overrides")
    setSeed = make_setter("seed")
    setRank = make_setter("rank")
    setMaxIter = make_setter("maxIter")
    setRegParam = make_setter("regParam")
    setAlpha = make_setter("alpha")
    setNonnegative = make_setter("nonnegative")
    setNumUserBlocks = make_setter("numUserBlocks")
    setNumItemBlocks = make_setter("numItemBlocks")
    setCheckpointInterval = make_setter("checkpointInterval")
    setIntermediateStorageLevel = make_setter("intermediateStorageLevel")
    setFinalStorageLevel = make_setter("finalStorageLevel")

    def write(self) -> MLWriter:
        return _EstimatorWriter(self)

    @classmethod
    def read(cls) -> MLReader[MLAM]:
        return _EstimatorReader()

    @translate_exceptions()
    def _fit(self, dataset: DataFrame) -> MLAMModel:
        self._get_cold_start_strategy()
        seed = (self.getSeed() or 0) % 2**31
        settings = load_settings(".", None, [f"train.seed={seed}", *self.getOverrides()])
        columns = resolve_columns(self, dataset)
        watches = convert_watches(dataset, columns, self.getImplicitPrefs(), settings)
        movies = None
        if self._movies is not None:
            movies = convert_movies(self._movies, columns["itemCol"], settings)
        catalog = parse_catalog(list_watched_movies(watches, []) if movies is None else movies)
        share = settings.train.max_watches / max(1, dataset.count())
        sample = sample_watches(watches.frame, share, settings.train.seed).toArrow()
        interactions = build_interactions(sample, catalog.ids, settings.watches.min_weight)
        word_vectors = open_word_vectors(settings.train.word_vectors, catalog.vocabulary.words)
        trained, _ = train_model(catalog, interactions, settings, word_vectors)
        model = self._copyValues(MLAMModel(ModelState(trained, settings, movies, watches)))
        return model._setDefault(userCol=columns["userCol"], itemCol=columns["itemCol"])


class _EstimatorWriter(MLWriter):
    def __init__(self, instance: MLAM) -> None:
        super().__init__()
        self.instance = instance

    def save(self, path: str) -> None:
        if self.shouldOverwrite and self.instance._movies is not None:
            # The movies may be a scan of `path`, which is about to be deleted.
            self.instance._movies = self.instance._movies.localCheckpoint()
        super().save(path)

    def saveImpl(self, path: str) -> None:
        movies = self.instance._movies
        save_metadata(self.instance, path, self.sparkSession, hasMovies=movies is not None)
        if movies is not None:
            movies.write.parquet(f"{path}/movies")


class _EstimatorReader(MLReader[MLAM]):
    def load(self, path: str) -> MLAM:
        estimator = MLAM()
        if load_metadata(estimator, path, self.sparkSession)["hasMovies"]:
            estimator.setMovies(self.sparkSession.read.parquet(f"{path}/movies"))
        return estimator
