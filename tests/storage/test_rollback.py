import datetime as dt

import pyarrow as pa
import pytest

from mlam.errors import InputError
from mlam.storage import rollback
from mlam.storage.rollback import roll_back_run
from mlam.storage.runs import list_runs
from mlam.storage.vacuum import vacuum_table

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)


def read_movies_by_date(table):
    rows = table.read(columns=["run_date", "movie_id"]).to_pylist()
    return {row["run_date"]: row["movie_id"] for row in rows}


def test_each_rollback_goes_one_run_further_back_even_if_interrupted(
    store, publish_run, monkeypatch
):
    for run_date, movie_id in (MONDAY, "first"), (TUESDAY, "second"), (TUESDAY, "third"):
        publish_run(run_date, movie_id, extra_table="similar_movies")
    tables = store.output(None), store.table("similar_movies")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rollback, "_finish_rollback", interrupt)
        roll_back_run(store)
    assert [read_movies_by_date(table)[TUESDAY] for table in tables] == ["second", "third"]
    for expected in {MONDAY: "first", TUESDAY: "second"}, {MONDAY: "first"}:
        roll_back_run(store)
        assert [read_movies_by_date(table) for table in tables] == [expected] * 2
    with pytest.raises(InputError, match="no earlier run"):
        roll_back_run(store)
    assert [run["status"] for run in list_runs(store)] == ["complete", "rolled_back", "rolled_back"]


def test_rollback_to_a_withdrawn_movie_needs_yes(store, publish_run, run_command, capsys):
    store.table("movies").append(pa.table({"movie_id": ["a", "b"], "withdrawn": [True, False]}))
    publish_run(MONDAY, "a")
    publish_run(TUESDAY, "b")
    assert run_command("rollback") == 5
    assert "since withdrawn or deleted, such as 'a'" in capsys.readouterr().err
    assert store.output(None).list_run_dates() == [MONDAY, TUESDAY]
    assert run_command("rollback", "--yes") == 0
    assert store.output(None).list_run_dates() == [MONDAY]


def test_rollback_is_refused_once_log_entries_or_files_are_gone(store, publish_run):
    table = store.output(None)
    publish_run(MONDAY, "first")
    run_id = publish_run(MONDAY, "second")
    vacuum_table(table, 0)
    with pytest.raises(InputError, match="have been vacuumed"):
        roll_back_run(store)

    publish_run(TUESDAY, "third")
    table.open().create_checkpoint()
    for path in sorted(table.path.glob("_delta_log/*.json"))[:-1]:
        path.unlink()
    with pytest.raises(InputError, match="no longer records"):
        roll_back_run(store, MONDAY)
    assert read_movies_by_date(table) == {MONDAY: "second", TUESDAY: "third"}
    assert table.get_published_run_id(MONDAY) == run_id
