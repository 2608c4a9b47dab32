"""Loads a directory that holds movies.parquet and watches.parquet, without Spark."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlam.data.catalog import parse_catalog
from mlam.data.interactions import Interactions
from mlam.distributed.grouping import build_interactions
from mlam.evaluation.folds import EvaluationContext
from mlam.settings import load_settings
from mlam.storage.schemas import load_schema
from mlam.training.word_vectors import open_word_vectors

MAX_TEST_USERS = 4000


def read_tables(directory: Path | str) -> tuple[pa.Table, pa.Table]:
    """Return the movies and the watches.

    A directory named ml-1m is reduced to the paper's subset: the movies with a story, a cast and
    a watch.
    """
    movies, watches = (
        load_schema(kind).conform(pq.read_table(Path(directory, f"{kind}.parquet")))
        for kind in ("movies", "watches")
    )
    if Path(directory).name == "ml-1m":
        has_content = (pc.field("story") != "") & (pc.list_value_length(pc.field("cast")) > 0)
        is_watched = pc.field("movie_id").isin(pc.unique(watches["movie_id"]))
        movies = movies.filter(has_content & is_watched)
        watches = watches.filter(pc.field("movie_id").isin(pc.unique(movies["movie_id"])))
    return movies, watches


def build_context(
    movies: pa.Table, watches: pa.Table, overrides: Sequence[str] = ()
) -> tuple[EvaluationContext, Interactions]:
    """`overrides` are KEY=VALUE settings, as for --set."""
    movies, settings = movies.sort_by("movie_id"), load_settings("unused-home", None, overrides)
    parsed_catalog = parse_catalog(movies)
    word_vectors = open_word_vectors(settings.train.word_vectors, parsed_catalog.vocabulary.words)
    context = EvaluationContext(movies, parsed_catalog, settings, word_vectors, MAX_TEST_USERS)
    return context, build_interactions(watches, parsed_catalog.ids)


def load_directory(
    directory: Path | str, overrides: Sequence[str] = ()
) -> tuple[EvaluationContext, Interactions]:
    return build_context(*read_tables(directory), overrides)
