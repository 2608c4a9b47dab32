import datetime as dt
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest

from mlam.settings import load_settings
from mlam.storage.session import start_spark
from mlam.storage.store import Store
lazy from mlam.commands.ingest import ingest_files
lazy from mlam.commands.score import score_users
lazy from mlam.commands.train import train
lazy from mlam.data.catalog import parse_catalog
lazy from mlam.datasets.synthetic import generate_dataset
lazy from mlam.distributed.grouping import build_interactions
lazy from mlam.explanation.ranker import ExplainingRanker
lazy from mlam.ranking.candidates import Shelf
lazy from mlam.ranking.nightly import build_scorer
lazy from mlam.ranking.statistics import sample_users
lazy from mlam.storage.inputs import get_today
lazy from mlam.storage.schemas import load_schema
lazy from mlam.training.train import train_model

# The tests' arrays are small, and threads that wait for a busy core make them many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MLAM_BUILD_AOT_CACHE", "0")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The one Spark session of the test run, which every Store then joins."""
    # Two cores, and two attempts at each task.
    overrides = ["spark.master=local[2,2]", "spark.sql.shuffle.partitions=2"]
    # Generating code for each query takes longer than interpreting it on a few rows.
    overrides += ["spark.sql.codegen.wholeStage=false", "spark.sql.codegen.factoryMode=NO_CODEGEN"]
    return start_spark(load_settings(tmp_path_factory.mktemp("spark"), None, overrides), small=True)


@pytest.fixture
def make_store(spark, tmp_path) -> Callable[..., Store]:
    """Opens this test's home with some `key=value` settings."""
    return lambda *overrides: Store(load_settings(tmp_path / "home", None, overrides))


@pytest.fixture
def store(make_store) -> Store:
    return make_store()


@pytest.fixture(scope="session")
def demo_dataset():
    return generate_dataset(400, 200, 12000)


@pytest.fixture(scope="session")
def demo_home(spark, demo_dataset, tmp_path_factory) -> Path:
    """That dataset, trained, and scored yesterday and today. Copy the home before changing it."""
    directory = tmp_path_factory.mktemp("demo")
    files = {kind: directory / f"{kind}.parquet" for kind in ("movies", "watches")}
    for kind, path in files.items():
        pq.write_table(getattr(demo_dataset, kind), path)
    store = Store(load_settings(directory / "home"))
    ingest_files(store, **files)
    train(store)
    score_users(store, date=get_today() - dt.timedelta(days=1))
    score_users(store, similar_movies=True, audiences=True)
    return store.settings.home


@pytest.fixture(scope="session")
def arrays():
    """Turns tables of movies and watches into what training and ranking read, with no Spark."""

    def convert(movies, watches):
        parsed_catalog = parse_catalog(load_schema("movies").conform(movies).sort_by("movie_id"))
        rows = load_schema("watches").conform(watches)
        return parsed_catalog, build_interactions(rows, parsed_catalog.ids)

    return convert


@pytest.fixture(scope="session")
def trained(arrays, tmp_path_factory):
    """The synthetic dataset, with a default model and a calibrated ranker."""
    dataset, settings = (
        generate_dataset(end=dt.date(2026, 6, 1)),
        load_settings(tmp_path_factory.mktemp("h")),
    )
    parsed_catalog, interactions = arrays(dataset.movies, dataset.watches)
    model, validation = train_model(parsed_catalog, interactions, settings)
    scorer = build_scorer(model, parsed_catalog, interactions, settings.score)
    shelf = Shelf.from_indices(np.arange(len(parsed_catalog)))
    return SimpleNamespace(
        dataset=dataset,
        settings=settings,
        parsed_catalog=parsed_catalog,
        interactions=interactions,
        model=model,
        validation=validation,
        ranker=ExplainingRanker.calibrate(
            scorer, [shelf], sample_users(interactions), settings.score
        ),
    )
