"""Whole commands on each kind of table, and on a home that release 0.1 wrote."""

import datetime as dt
import os
import tarfile
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

import mlam
from mlam.storage.registry import load_registered
from mlam.storage.runs import list_runs
from mlam.storage.store import Store

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
# 24 synthetic users, trained with MLflow 3.8 and scored for Monday, then twice for Tuesday with
# top_k 2 and 3. Its files are dated 2024, beyond Delta's own limit for time travel.
OLD_HOME = Path(__file__).parent / "fixtures" / "home-0.1.tar.xz"


def get_max_rank(table, run_date):
    return pc.max(table.read(columns=["rank"], filters={"run_date": run_date})[0]).as_py()


@pytest.mark.parametrize("kind", ["local", "deletion_vectors", "catalog"])
def test_train_score_rollback_expire_forget(
    kind, make_store, run_command, small_dataset, database, tmp_path
):
    names = ("watches", "recommendations")
    prefix = f"{database}." if kind == "catalog" else f"{tmp_path}/my tables/"
    overrides = [f"tables.{name}={prefix}{name}" for name in names]
    store, options = make_store(*overrides), [f"--set={override}" for override in overrides]
    store.table("movies").append(small_dataset.movies)
    store.table("watches").append(small_dataset.watches)
    store.output(None).create()
    for table in map(store.table, names if kind == "deletion_vectors" else ()):
        table.run_sql(
            f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES (delta.enableDeletionVectors = true)"
        )
    output = store.output(None)
    earlier_rows = output.schema.conform(small_dataset.watches[:50], rank=2, run_id="earlier")
    for run_date in MONDAY, TUESDAY:
        output.replace(earlier_rows.drop_columns("run_date"), {"run_date": run_date}, "earlier")

    report = Path(f"{tmp_path}/my tables/recommendations/report.csv")
    if output.path:
        report.touch()
        os.utime(report, (0, 0))

    assert run_command("train", *options) == 0
    assert run_command("score", "--date", TUESDAY, "--top-k", 3, *options) == 0
    assert get_max_rank(output, TUESDAY) == 3
    assert run_command("rollback", *options) == 0
    assert get_max_rank(output, TUESDAY) == 2
    assert run_command("expire", "--set", "retention_days=1", *options) == 0
    assert output.list_run_dates() == [TUESDAY]

    user_id = small_dataset.watches["user_id"][0].as_py()
    assert run_command("forget", user_id, "--yes", *options) == 0
    for table in map(store.table, names):
        uri = table.run_sql(f"DESCRIBE DETAIL {table.sql_name}")[0]["location"]
        files = Path.from_uri(uri).rglob("part-*.parquet")
        stored_ids = {id_ for file in files for id_ in pq.read_table(file)["user_id"].to_pylist()}
        assert stored_ids and user_id not in stored_ids
    assert not output.path or report.exists()


def test_home_of_release_0_1_opens_whole_after_a_move(store, run_command):
    home = store.settings.home
    with tarfile.open(OLD_HOME) as archive:
        archive.extractall(home, filter="data")
    store = Store(store.settings)
    output, similar_movies = store.output(None), store.table("similar_movies")
    assert (home / "init.sql").read_text().count(f"`file:{home}/tables/") == 6
    assert [run["status"] for run in list_runs(store)] == ["complete"] * 3
    assert len(load_registered(store.settings).model.movie_ids) == 28
    assert len(mlam.load(home).recommend("u1"))

    assert run_command("rollback") == 0
    assert [get_max_rank(table, TUESDAY) for table in (output, similar_movies)] == [2, 2]
    assert run_command("score", "--date", TUESDAY, "--top-k", 4) == 0
    assert get_max_rank(output, TUESDAY) == 4
    assert "reason_parts" in output.list_columns()

    assert run_command("train") == 0
    client = MlflowClient(f"sqlite:///{home}/mlflow.db", f"sqlite:///{home}/mlflow.db")
    for version in "12":
        assert client.get_model_version_download_uri("mlam", version).startswith(home.as_uri())
