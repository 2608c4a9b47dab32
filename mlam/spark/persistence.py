"""Saves and loads on any Hadoop file system, in the layout of `pyspark.ml`. Nothing is pickled.

metadata/   the parameters, settings and id types, as JSON
data/       the files of `save_model`, and the catalog
watches/    Parquet
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter
from pyspark.sql import SparkSession
from pyspark.sql.types import DataType

from mlam.errors import InputError
from mlam.model.serialization import load_model, save_model
from mlam.settings import load_settings
from mlam.spark.frames import Watches
from mlam.spark.state import ModelState
from mlam.storage.schemas import load_schema

_MOVIES_FILE = "movies.parquet"
# The other sections describe a home, and may hold credentials.
_SAVED_SETTINGS = {"columns", "device", "ingest", "watches", "score"}


def save_metadata(instance: Params, path: str, spark: SparkSession, **values: Any) -> None:
    values["class"] = _get_class_name(instance)
    DefaultParamsWriter.saveMetadata(instance, str(path), spark, values)


def load_metadata(instance: Any, path: str, spark: SparkSession) -> dict[str, Any]:
    """Set the uid and parameters of `instance`, and return the metadata."""
    metadata = DefaultParamsReader.loadMetadata(str(path), spark)
    if metadata["class"] != _get_class_name(instance):
        raise InputError(f"{path} holds a {metadata['class']}, not a {_get_class_name(instance)}.")
    instance._resetUid(metadata["uid"])
    DefaultParamsReader.getAndSetParams(instance, metadata)
    return metadata


def save_state(instance: Params, state: ModelState, path: str, spark: SparkSession) -> None:
    watches = state.watches
    save_metadata(
        instance,
        path,
        spark,
        settings=state.settings.model_dump(mode="json", include=_SAVED_SETTINGS),
        idTypes=watches and [watches.user_type.simpleString(), watches.item_type.simpleString()],
    )
    with tempfile.TemporaryDirectory() as directory:
        save_model(state.model, Path(directory))
        if state.movies is not None:
            pq.write_table(state.movies, Path(directory, _MOVIES_FILE))
        _copy_directory(spark, f"file:{directory}", f"{path}/data")
    if watches:
        watches.frame.write.parquet(f"{path}/watches")


def load_state(instance: Params, path: str, spark: SparkSession) -> ModelState:
    metadata = load_metadata(instance, path, spark)
    overrides = [
        f"{key}={json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value}"
        for key, value in metadata["settings"].items()
    ]
    with tempfile.TemporaryDirectory() as parent:
        directory = Path(parent, "data")
        _copy_directory(spark, f"{path}/data", f"file:{directory}")
        model, movies_path = load_model(directory), directory / _MOVIES_FILE
        movies = pq.read_table(movies_path) if movies_path.exists() else None
    watches = None
    if metadata["idTypes"]:
        frame = spark.read.schema(load_schema("watches").spark).parquet(f"{path}/watches")
        watches = Watches(
            frame, frame.select("movie_id"), *map(DataType.fromDDL, metadata["idTypes"])
        )
    settings = load_settings(".", None, overrides)
    return ModelState(model, settings, movies, watches, reads_saved_files=watches is not None)


def _get_class_name(instance: Params) -> str:
    """The public name, which Pipeline imports when it loads a stage."""
    return f"mlam.spark.{type(instance).__name__}"


def _copy_directory(spark: SparkSession, source: str, destination: str) -> None:
    session: Any = spark
    hadoop = session._jvm.org.apache.hadoop.fs
    configuration = session._jsparkSession.sessionState().newHadoopConf()
    source_path, destination_path = hadoop.Path(source), hadoop.Path(destination)
    hadoop.FileUtil.copy(
        source_path.getFileSystem(configuration),
        source_path,
        destination_path.getFileSystem(configuration),
        destination_path,
        False,  # deleteSource
        configuration,
    )
