import datetime as dt

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from mlam.errors import InputError
from mlam.storage.inputs import Inputs
from mlam.storage.normalization import convert_ids, normalize_id_column
from mlam.storage.session import override_conf
from mlam.storage.tombstones import save_tombstones

AS_OF = dt.date(2024, 3, 25)
NOON = dt.datetime(2024, 3, 25, 12, tzinfo=dt.UTC)


@pytest.fixture
def open_inputs(make_store):
    """Opens a home that has one movie, in a session with another time zone and ANSI mode off."""
    store = make_store()
    store.table("movies").append(pa.table({"movie_id": ["101.0"]}))
    conf = {"spark.sql.session.timeZone": "America/Los_Angeles", "spark.sql.ansi.enabled": "false"}
    with override_conf(store.spark, conf):
        yield lambda *overrides: Inputs(make_store(*overrides))


def list_watches(rows):
    columns = (rows[name].to_pylist() for name in ("user_id", "movie_id", "watched_at"))
    return sorted(zip(*columns, strict=True))


def test_spark_and_arrow_normalize_ids_alike(spark):
    ids = ["7", "007", "7.0", " 7.0\t", "-1.0", "7.00", "a.0", "a b ", "\né", "", " ", None]
    frame = spark.createDataFrame(pa.table({"id": ids}))
    expected = ["7", "007", "7", "7", "-1", "7.00", "a.0", "a b", "é", None, None, None]
    assert convert_ids(pa.array(ids)).to_pylist() == expected
    assert [row[0] for row in frame.select(normalize_id_column(frame["id"])).collect()] == expected
    floats = pa.array([1e10, 1.5, float("nan")])
    assert convert_ids(floats).to_pylist() == ["10000000000", "1.5", None]


def test_catalog_table_view_and_clone_give_the_same_rows(open_inputs, spark, database, tmp_path):
    table, plain_path = f"{database}.plays", tmp_path / "plain"
    spark.sql(f"""
        CREATE TABLE {table} USING delta
        TBLPROPERTIES (delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name')
        AS SELECT /*+ COALESCE(1) */ * FROM VALUES (7, 101, TIMESTAMP '2024-03-25 12:00:00Z'),
            (8, 101, NULL), (9, 101, TIMESTAMP '2024-03-26 00:00:00Z') t(userId, movieId, ts)
    """)
    spark.sql(f"DELETE FROM {table} WHERE userId = 8")
    spark.sql(f"CREATE VIEW {database}.recent AS SELECT * FROM {table}")
    write_deltalake(plain_path, pa.table({"user_id": [7], "movie_id": [101], "ts": [NOON]}))
    spark.sql(f"CREATE TABLE delta.`{tmp_path}/clone` SHALLOW CLONE delta.`{plain_path}`")
    for location in (table, f"{database}.recent", tmp_path / "clone", plain_path):
        inputs = open_inputs(f"tables.watches={location}")
        assert list_watches(inputs.rows("watches", as_of=AS_OF)) == [("7", "101", NOON)]
    assert inputs.movies()["movie_id"].to_pylist() == ["101"]


@pytest.mark.parametrize(
    ("times", "expected_time"),
    [
        (["2024-03-25 12:00:00", "2024-03-26 00:00:00"], NOON),
        (["01/03/2024 12:00", "31/12/2026"], NOON.replace(day=1)),
        ([20240325120000, 20240326000000], NOON),
        ([NOON.replace(tzinfo=None), dt.datetime(2024, 3, 26)], NOON),
    ],
)
def test_times_do_not_depend_on_session_or_batch(open_inputs, tmp_path, times, expected_time):
    for user_id, time in zip(("u ", "v"), times, strict=True):
        rows = pa.table({"user_id": [user_id], "movie_id": [101.0], "watched_at": [time]})
        write_deltalake(tmp_path / "plays", rows, mode="append")
    inputs = open_inputs(f"tables.watches={tmp_path}/plays")
    expected = [("u", "101", expected_time)]
    assert list_watches(inputs.rows("watches", ["u"], AS_OF)) == expected
    assert list_watches(inputs.watches(AS_OF).toArrow()) == expected


def test_only_watch_events_count(open_inputs, tmp_path):
    rows = {"user_id": list("abc"), "movie_id": [101] * 3, "event_type": [" Play", "click", None]}
    write_deltalake(tmp_path / "events", pa.table(rows))
    for event_types, expected in ("null", ["a", "c"]), ("[click]", ["b", "c"]):
        inputs = open_inputs(
            f"tables.watches={tmp_path}/events", f"ingest.event_types={event_types}"
        )
        for watches in inputs.rows("watches"), inputs.watches().toArrow():
            assert sorted(watches["user_id"].to_pylist()) == expected


def test_external_tables_follow_the_rules_of_files(open_inputs, store, tmp_path):
    users = {"user_id": ["u", "gone"], "country": ["UK ", "uk"], "age_limit": ["PG-13", None]}
    write_deltalake(tmp_path / "users", pa.table(users))
    watches = {"user_id": ["u"], "movie_id": ["101"], "watched_at": ["yesterday"]}
    write_deltalake(tmp_path / "watches", pa.table(watches))
    save_tombstones(store, ["gone"])
    inputs = open_inputs(f"tables.users={tmp_path}/users", f"tables.watches={tmp_path}/watches")
    expected = [{"user_id": "u", "segment": "uk", "age_limit": 13}]
    assert inputs.rows("users").to_pylist() == inputs.users().toArrow().to_pylist() == expected
    with pytest.raises(InputError, match="yesterday"):
        inputs.rows("watches")
