import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlam.commands.ingest import ingest_files
from mlam.errors import InputError
from mlam.storage.table import Table
from mlam.storage.tombstones import save_tombstones


@pytest.fixture
def write_csv(tmp_path):
    def write_csv(name, *lines):
        path = tmp_path / f"{name}.csv"
        path.write_text("\n".join(lines) + "\n")
        return path

    return write_csv


def read_rows(store, name, *columns):
    return sorted(
        (tuple(row.values()) for row in store.table(name).read(columns=list(columns)).to_pylist()),
        key=str,
    )


def test_second_file_adds_rows_and_keeps_absent_columns(store, write_csv):
    ingest_files(
        store, movies=write_csv("first", "movie_id,title,story,cast", "007,Old,A story.,A|B")
    )
    assert "spark" not in vars(store)
    ingest_files(store, movies=write_csv("titles", "movie_id,title", "007,Corrected", "7,New"))
    old, new = store.table("movies").read().sort_by("movie_id").to_pylist()
    assert (old["title"], old["story"], old["cast"]) == ("Corrected", "A story.", ["A", "B"])
    assert (new["title"], new["story"], new["withdrawn"]) == ("New", None, False)
    assert old["added_at"] is None
    assert new["added_at"] is not None


def test_feed_that_only_adds_rows_needs_no_spark_and_leaves_no_id_in_the_log(make_store, write_csv):
    def ingest_feed(*lines):
        store = make_store()
        ingest_files(store, watches=write_csv("feed", "user_id,movie_id,watched_at,rating", *lines))
        return "spark" in vars(store), read_rows(store, "watches", "user_id", "rating")

    timed, untimed = "ann,a,2024-03-01T10:00:00.123456Z", "bob,a,"
    ingest_feed(f"{timed},3.3", f"{untimed},4")
    assert ingest_feed(f"{timed},1.1") == (True, [("ann", pytest.approx(1.1)), ("bob", 4)])
    # Spark has now rewritten the stored file, with its own types.
    has_spark, rows = ingest_feed(f"{timed},1.1", f"{untimed},", "ann,a,2024-03-02,5", "carol,a,,2")
    assert not has_spark
    assert rows == [("ann", pytest.approx(1.1)), ("ann", 5), ("bob", 4), ("carol", 2)]
    assert ingest_feed("carol,a,,2") == (False, rows)
    commits = make_store().table("watches").path.glob("_delta_log/*.json")
    assert not any("carol" in commit.read_text() for commit in commits)


def test_table_that_only_spark_can_read_matches_unnormalized_ids(store, fill, write_csv):
    fill("watches", ("u ", "101.0", None, 3.0), ("v", "101.0", None, 3.0))
    table = store.table("watches")
    table.run_sql(
        f"ALTER TABLE {table.sql_name} SET TBLPROPERTIES (delta.columnMapping.mode='name')"
    )
    assert type(store.table("watches")) is Table
    ingest_files(store, watches=write_csv("feed", "user_id,movie_id,rating", "u,101,5", "w,101,1"))
    assert read_rows(store, "watches", "user_id", "rating") == [("u ", 5), ("v", 3), ("w", 1)]


def test_postponement_moves_the_stored_window(store, write_csv):
    ingest_files(
        store,
        availability=write_csv("a", "movie_id,segment,from,until", "m4,uk,2030-03-01,2030-05-01"),
    )
    ingest_files(store, availability=write_csv("b", "movie_id,from", "m4,2030-04-01"))
    assert read_rows(store, "availability") == [
        ("m4", "uk", dt.date(2030, 4, 1), dt.date(2030, 5, 1))
    ]


def test_summary_accounts_for_rows_and_reports_catalog_matches(make_store, write_csv, capsys):
    store = make_store("ingest.max_rejected=0.5")
    save_tombstones(store, ["gone"])
    ingest_files(
        store,
        watches=write_csv("w", "user_id,movie_id", "u,101.0", "u,101", "u,tt7", ",101", "gone,101"),
        movies=write_csv("m", "movie_id,title", "101,A", "7,B"),
        impressions=write_csv("i", "user_id,movie_id,shown_at", "gone,7,2024-01-01"),
    )
    output = capsys.readouterr()
    assert "watches: 5 rows read, 2 new" in output.out
    assert "2 stored, 1 rejected, 1 repeated, 1 skipped" in output.out
    assert "1 of 2 movie ids (50%) match the catalogue: the file has 'tt7'" in output.err
    assert "ids like '7'" in output.out
    assert read_rows(store, "watches", "user_id", "movie_id") == [("u", "101"), ("u", "tt7")]
    assert read_rows(store, "impressions") == []


def test_concurrent_and_repeated_ingests_land_once(make_store, write_csv):
    paths = [
        write_csv(name, "user_id,movie_id", f"{name},m", "both,m", f",{name}") for name in "ab"
    ]
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda path: ingest_files(make_store("ingest.max_rejected=0.5"), watches=path),
                paths * 2,
            )
        )
    assert read_rows(make_store(), "watches", "user_id") == [("a",), ("b",), ("both",)]
    assert read_rows(make_store(), "rejected", "kind", "record") == [
        ("watches", f'{{"user_id":null,"movie_id":"{name}"}}') for name in "ab"
    ]


def test_one_refused_file_leaves_every_table_unwritten(store, write_csv):
    movies = write_csv("movies", "movie_id,title", "a,A")
    with pytest.raises(InputError, match="no rows"):
        ingest_files(store, movies=movies, watches=write_csv("empty", "user_id,movie_id"))
    with pytest.raises(InputError, match=r"no title column.*'b'"):
        ingest_files(
            store, movies=[movies, write_csv("stories", "movie_id,story", "a,Known.", "b,New.")]
        )
    windows = [
        write_csv("first", "movie_id,segment", "a,uk", "a,fr"),
        write_csv("second", "movie_id", "a"),
    ]
    with pytest.raises(InputError, match=r"second\.csv.*no segment"):
        ingest_files(store, movies=movies, availability=windows)
    assert not store.settings.home.exists()
