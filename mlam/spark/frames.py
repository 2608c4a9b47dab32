"""Converts the caller's DataFrames to the columns of schemas/, whatever the session's settings."""

import warnings
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, FractionalType, IntegralType, StringType

from mlam.errors import InputError, SetupError
from mlam.ingestion.columns import find_columns
from mlam.settings import Settings
from mlam.spark.params import SharedParams
from mlam.storage.normalization import RowNormalizer, normalize_id_column
from mlam.storage.schemas import load_schema
from mlam.storage.table import quote_name
lazy from mlam.ingestion.reader import read_table

# The numbers that `parse_timestamps` reads as seconds.
_EPOCH_SECONDS_RANGE = 10**8, 10**10
_COLUMN_PARAMS = {
    "user_id": "userCol",
    "movie_id": "itemCol",
    "rating": "ratingCol",
    "watched_at": "timestampCol",
}


class Watches(NamedTuple):
    frame: DataFrame  # in the columns of schemas/watches.yaml
    movie_ids: DataFrame  # that column of `frame`, whose scan parses no times
    user_type: DataType  # of the caller's ids
    item_type: DataType


def resolve_columns(params: SharedParams, frame: DataFrame) -> dict[str, str]:
    """Return each column parameter's column in `frame`. An unset one takes a usual name."""
    columns = {}
    for column, param in _COLUMN_PARAMS.items():
        if not (name := params.getOrDefault(param)):
            continue
        if not params.isSet(param) and name not in frame.columns:
            usual_names = find_columns("watches", frame.columns, {})
            if column not in usual_names and column in ("rating", "watched_at"):
                continue
            name = usual_names.get(column, [name])[0]
        columns[param] = find_column(frame, name, param)
    return columns


def find_column(frame: DataFrame, name: str, param: str) -> str:
    for candidate in sorted(frame.columns, key=lambda column: column != name):
        if candidate.lower() == name.lower():
            return candidate
    raise InputError(
        f"{param} is {name!r}, and the DataFrame has only: {', '.join(frame.columns)}."
    )


def select_id(frame: DataFrame, name: str, param: str) -> Column:
    """Return the ids in the column `name` as normalized strings, with null for NaN."""
    name = find_column(frame, name, param)
    column, data_type = F.col(quote_name(name)), frame.schema[name].dataType
    if isinstance(data_type, FractionalType):
        integer = column.try_cast("long")
        text = F.when(~F.isnan(column), column.cast("string"))
        return F.when(integer == column, integer.cast("string")).otherwise(text)
    if not isinstance(data_type, IntegralType | StringType):
        raise InputError(
            f"{param} {name!r} has type {data_type.simpleString()}, expected a number or a string."
        )
    return normalize_id_column(column, data_type.simpleString())


def convert_watches(
    frame: DataFrame, columns: dict[str, str], is_implicit: bool, settings: Settings
) -> Watches:
    """`columns` comes from `resolve_columns`. With `is_implicit`, ratings are read as weights."""
    if not hasattr(frame, "_jdf"):
        raise SetupError(
            f"Expected a classic Spark DataFrame, not {type(frame).__module__}: Spark Connect has "
            "no broadcast variables to carry the model."
        )
    values = {
        column: select_id(frame, columns[param], param)
        if column.endswith("_id")
        else F.col(quote_name(columns[param]))
        for column, param in _COLUMN_PARAMS.items()
        if param in columns
    }
    if is_implicit and "rating" in values:
        values["weight"] = values.pop("rating")
    elif settings.watches.min_weight is not None:
        for name in find_columns("watches", frame.columns, {}).get("weight", []):
            values["weight"] = F.col(quote_name(name))
    sources = {name: [name] for name in values}
    normalizer = RowNormalizer(load_schema("watches"), sources, settings.ingest.date_format)
    rows = frame.select(*(column.alias(name) for name, column in values.items()))
    rows = _convert_epoch_seconds(rows.dropna(subset=["user_id", "movie_id"]))
    return Watches(
        normalizer.normalize_frame(rows),
        rows.select("movie_id"),
        frame.schema[columns["userCol"]].dataType,
        frame.schema[columns["itemCol"]].dataType,
    )


def _convert_epoch_seconds(rows: DataFrame) -> DataFrame:
    """Convert the usual times of ALS data in the JVM. Other forms go through Python workers."""
    if dict(rows.dtypes).get("watched_at") not in ("int", "bigint"):
        return rows
    if not rows.where(~F.col("watched_at").between(*_EPOCH_SECONDS_RANGE)).isEmpty():
        return rows
    return rows.withColumn("watched_at", F.timestamp_seconds("watched_at"))


def convert_movies(frame: DataFrame, item_column: str, settings: Settings) -> pa.Table:
    """Collect a movies DataFrame, by the rules of `mlam ingest`. The id may be in `item_column`."""
    if item_column in frame.columns:
        ids = select_id(frame, item_column, "itemCol").alias("movie_id")
        other_names = (name for name in frame.columns if name not in (item_column, "movie_id"))
        frame = frame.select(ids, *map(quote_name, other_names))
        mapping = settings.columns.get("movies", {}) | {"movie_id": "movie_id"}
        settings = settings.model_copy(update={"columns": {"movies": mapping}})
    elif "movie_id" not in find_columns(
        "movies", frame.columns, settings.columns.get("movies", {})
    ):
        find_column(frame, item_column, "itemCol")
    movies, rejected = read_table("movies", frame.toArrow(), settings)
    if len(rejected):
        reason = rejected["reason"][0]
        warnings.warn(f"{len(rejected):,} movies are left out. One reason: {reason}.", stacklevel=2)
    return complete_movies(movies)


def list_watched_movies(watches: Watches, other_ids: list[str]) -> pa.Table:
    """Return a catalog with no content, of the movies in `watches` and `other_ids`."""
    watched_ids = watches.movie_ids.distinct().toArrow()["movie_id"].to_pylist()
    ids = pa.array({*watched_ids, *other_ids}, pa.string())
    return complete_movies(pa.table({"movie_id": ids}))


def complete_movies(movies: pa.Table) -> pa.Table:
    """Return `movies` in the columns of schemas/movies.yaml, sorted by id, each with a title."""
    movies = load_schema("movies").conform(movies).sort_by("movie_id")
    titles = pc.coalesce(movies["title"], movies["movie_id"])
    return movies.set_column(movies.column_names.index("title"), "title", titles).combine_chunks()
