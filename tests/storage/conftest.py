import datetime as dt
from uuid import uuid4

import pyarrow as pa
import pytest

from mlam.cli import main
from mlam.datasets.synthetic import generate_dataset
from mlam.storage.runs import record_run


@pytest.fixture
def database(spark, tmp_path):
    """The name of an empty database in the session's catalog."""
    name = f"db_{uuid4().hex[:8]}"
    spark.sql(f"CREATE DATABASE {name} LOCATION '{tmp_path}/my catalog'")
    return name


@pytest.fixture(scope="session")
def small_dataset():
    return generate_dataset(40, 40, 400, end=dt.date(2024, 1, 1))


@pytest.fixture
def run_command(tmp_path):
    """Runs a command line on the home of the `store` fixture, and returns its exit code."""

    def run(*arguments, home=tmp_path / "home"):
        with pytest.raises(SystemExit) as raised:
            main([*map(str, arguments), "--home", str(home)])
        return raised.value.code

    return run


@pytest.fixture
def publish_run(store):
    """Publishes one movie to two users as a recorded run, and returns the run's id."""

    def publish(run_date, movie_id, output=None, extra_table=None):
        table = store.output(output)
        rows = {"user_id": ["o'secret", "kept"], "shelf": ["for_you"] * 2}
        with record_run(store, table, run_date) as run:
            rows = pa.table(rows | {"movie_id": [movie_id] * 2, "run_id": [run.run_id] * 2})
            for target in [table, *([store.table(extra_table)] if extra_table else [])]:
                target.publish(rows, run_date, run.run_id, target.get_version_or_none())
        return run.run_id

    return publish
