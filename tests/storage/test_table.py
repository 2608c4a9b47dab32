"""The contract of a table, on a local path and in a catalog."""

import datetime as dt
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from mlam.errors import CheckError, ConflictError, InputError, SettingsError
from mlam.settings import load_settings
from mlam.storage.local import LocalTable
from mlam.storage.schemas import KINDS, load_schema
from mlam.storage.store import Store
from mlam.storage.table import Commit
from mlam.storage.vacuum import vacuum_table

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
QUOTED_ID = "o'neil\\"


def read_movie_ids(table, **options):
    return sorted(table.read(columns=["movie_id"], **options)["movie_id"].to_pylist())


def build_frame(spark, run_date, movie_id, rank=1):
    return spark.sql(f"SELECT DATE '{run_date}' run_date, '{movie_id}' movie_id, {rank} rank")


@pytest.mark.parametrize("location", ["local", "catalog"])
def test_table_is_migrated_written_and_read(make_store, spark, database, location):
    overrides = [f"tables.recommendations={database}.lists"] if location == "catalog" else []
    old_table, table = (make_store(*overrides).output(None) for _ in range(2))
    assert isinstance(table, LocalTable) == (location == "local")
    assert table.get_version_or_none() is None
    with pytest.raises(InputError, match="no Delta table recommendations"):
        table.read()
    columns = table.schema.columns
    old_names = [name for name in columns if name not in ("arm", "reason_parts")]
    old_table.schema = replace(table.schema, columns={name: columns[name] for name in old_names})
    old_table.append(pa.table({"run_date": [MONDAY, TUESDAY], "movie_id": [QUOTED_ID, "007"]}))
    assert table.read(columns=["arm"])["arm"].to_pylist() == [None, None]
    assert table.frame().columns == list(columns)
    assert table.list_columns() == old_names

    since = table.get_version()
    rows = pa.table({"movie_id": ["7", "8"], "arm": ["a", "b"], "shelf": ["for_you"] * 2})
    table.publish(rows, TUESDAY, "first", since)
    assert sorted(table.list_columns()) == sorted(columns)
    assert read_movie_ids(table, filters={"movie_id": [QUOTED_ID, "007", "7"]}) == ["7", QUOTED_ID]
    if location == "catalog":
        assert {row["arm"] for row in spark.table(f"{database}.for_you").collect()} == {"a", "b"}
    with pytest.raises(ConflictError):
        table.publish(build_frame(spark, TUESDAY, "late"), TUESDAY, "second", since)
    table.publish(build_frame(spark, MONDAY, "9"), MONDAY, "third", since)
    assert list(table.iter_commits()) == [Commit(4, MONDAY, "third"), Commit(3, TUESDAY, "first")]
    assert read_movie_ids(table, version=since) == ["007", QUOTED_ID]

    table.publish(rows.slice(0, 0), TUESDAY, "fourth", table.get_version())
    assert (table.list_run_dates(), read_movie_ids(table)) == ([MONDAY], ["9"])


def test_publish_respects_random_prefixes_constraints_and_worker_errors(store, spark):
    table = store.table("similar_movies")
    table.create()
    table.run_sql(
        f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES (delta.randomizeFilePrefixes = true)"
    )
    table.run_sql(f"ALTER TABLE {table.sql_name} ADD CONSTRAINT short CHECK (rank <= 10)")
    table = store.table("similar_movies")
    for movie_id in ("a", "b"):
        table.publish(build_frame(spark, MONDAY, movie_id), MONDAY, movie_id, table.get_version())
    assert len(table.list_files()[0].parent.name) == 2
    since = table.get_version()

    def fail_check(batches):
        raise CheckError("A list repeats a movie.")
        yield

    frame = build_frame(spark, MONDAY, "c", rank=12)
    for rows, message in (
        (frame, "violate a constraint"),
        (frame.toArrow(), "violate a constraint"),
        (frame.mapInArrow(fail_check, frame.schema), r"^A list repeats a movie\.$"),
    ):
        with pytest.raises(CheckError, match=message) as raised:
            table.publish(rows, MONDAY, "c", since)
        assert raised.value.__cause__ is not None
    assert (table.get_version(), read_movie_ids(table)) == (since, ["b"])


def test_spark_and_delta_rs_writers_wait_for_the_lock(store, spark):
    table = store.table("blocks")
    table.create()
    frame, rows = spark.sql("SELECT 'a' movie_id"), pa.table({"movie_id": ["b"]})
    lock, waiting = table.lock, threading.Semaphore(0)

    def signal_and_lock():
        waiting.release()
        return lock()

    table.lock = signal_and_lock
    with ThreadPoolExecutor(2) as pool:
        with lock():
            writes = [pool.submit(table.write_frame, frame), pool.submit(table.append, rows)]
            assert waiting.acquire(timeout=120) and waiting.acquire(timeout=120)
            store.table("blocks").append(pa.table({"movie_id": ["c"]}))
            assert read_movie_ids(table) == ["c"]
        for write in writes:
            write.result()
    assert read_movie_ids(table) == ["a", "b", "c"]


def test_every_schema_is_stored_with_comments_for_any_reader(tmp_path):
    store = Store(load_settings(tmp_path))
    for kind in KINDS:
        table = store.table(kind)
        table.create()
        delta_table = DeltaTable(table.location)
        assert delta_table.protocol().min_reader_version == 1
        assert all(field.metadata["comment"].endswith(".") for field in delta_table.schema().fields)
        assert table.read().schema == load_schema(kind).arrow
        assert table.count_rows() == 0


def test_external_table_is_read_but_never_altered(make_store, tmp_path):
    path = tmp_path / "their é blocks"
    write_deltalake(path, pa.table({"user_id": [7, 70], "movie_id": ["a", "b"]}))
    table = make_store(f"tables.blocks={path}").table("blocks")
    assert read_movie_ids(table, filters={"user_id": ["7", "070"]}) == ["a"]
    assert table.frame().count() == 2
    for alter in (lambda: table.append(table.read()), lambda: vacuum_table(table, 0)):
        with pytest.raises(InputError, match="did not create"):
            alter()
    assert table.get_version() == 0


def test_table_is_not_created_in_a_non_empty_directory(tmp_path):
    (tmp_path / "report.csv").write_text("mine")
    with pytest.raises(InputError, match=r"not empty: it holds report\.csv"):
        Store(load_settings(tmp_path / "home")).output(str(tmp_path)).create()
    assert [path.name for path in tmp_path.iterdir()] == ["report.csv"]


def test_reserved_and_misspelled_table_names_are_refused(tmp_path):
    store = Store(load_settings(tmp_path))
    for name in ("recommendations", "watches", "for_you", store.table("runs").location):
        with pytest.raises(SettingsError, match="table of its own"):
            store.output(name)
    with pytest.raises(SettingsError, match=r"Did you mean tables\.watches"):
        Store(load_settings(tmp_path, None, ["tables.watchs=a.b"]))
