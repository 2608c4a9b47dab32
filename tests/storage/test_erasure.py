import datetime as dt
import os
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from mlam.commands.forget import forget_users
from mlam.errors import CheckError, SettingsError
from mlam.storage import retention
from mlam.storage.inputs import Inputs
from mlam.storage.runs import record_run
from mlam.storage.sql import run_query

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
ROWS = pa.table({"user_id": ["o'secret ", "kept"], "movie_id": ["a", "a"]})


def list_files_containing(directory, text):
    def read_text(path):
        is_parquet = path.suffix == ".parquet"
        return str(pq.ParquetFile(path).read().to_pylist() if is_parquet else path.read_bytes())

    return [path for path in directory.rglob("*") if path.is_file() and text in read_text(path)]


def write_user_files(directory):
    """Write files that a user might keep in a table's directory, last changed in 1970."""
    names = ["report.csv", f"run_date={MONDAY}/notes.txt", "v1/_SUCCESS"]
    names += ["copy.parquet", f"v1/part-00000-{uuid4()}-c000.snappy.parquet"]
    paths = [directory / name for name in names]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"a": [1]}), path)
        os.utime(path, (0, 0))
    return paths


def test_expire_deletes_old_dates_but_not_the_latest_or_a_users_files(
    store, make_store, publish_run, monkeypatch
):
    monkeypatch.setattr(retention, "get_today", lambda: dt.date(2024, 1, 10))
    table = store.output(None)
    for run_date in MONDAY, TUESDAY:
        publish_run(run_date, "old")
    user_files = write_user_files(table.path)
    assert retention.expire_runs(store) == []
    retention.expire_runs(make_store("retention_days=2"))
    assert table.list_run_dates() == [TUESDAY]
    for day in 8, 10:
        publish_run(dt.date(2024, 1, day), "new")
    retention.expire_runs(make_store("retention_days=2"))
    assert [run_date.day for run_date in table.list_run_dates()] == [8, 10]
    assert len(list(table.path.glob("run_date=*/*.parquet"))) == 2
    assert all(path.exists() for path in user_files)


def test_forgotten_user_is_in_no_file(store, publish_run, tmp_path):
    publish_run(MONDAY, "replaced")
    publish_run(MONDAY, "shown")
    publish_run(MONDAY, "trial", output=str(tmp_path / "elsewhere"))
    with pytest.raises(CheckError), record_run(store, store.output(None), TUESDAY):
        raise CheckError(f"""The list of {"o'secret"!r} repeats a movie.""")
    for name in ("blocks", "impressions"):
        store.table(name).append(ROWS)
    records = {"kind": ["watches"] * 2, "record": ["o'secret,,x", "kept,,x"]}
    store.table("rejected").append(pa.table(records))
    run_query(store, """DELETE FROM blocks WHERE user_id = "o'secret " """)
    (store.settings.home / ".ingest-killed").mkdir()
    pq.write_table(ROWS, store.settings.home / ".ingest-killed" / "watches.parquet")
    uncommitted_name = f"run_date={MONDAY}/part-00000-{uuid4()}.c000.snappy.parquet"
    pq.write_table(ROWS, store.output(None).path / uncommitted_name)
    user_files = write_user_files(tmp_path / "elsewhere")
    with pytest.raises(SettingsError, match="Nothing was removed"):
        forget_users(store, ["o'secret"], confirm=lambda: False)
    assert store.output(None).count_rows() == 2

    forget_users(store, ["o'secret"])
    assert list_files_containing(tmp_path, "secret") == []
    assert all(path.exists() for path in user_files)
    for name in ("recommendations", "blocks", "impressions"):
        assert store.table(name).read(columns=["user_id"])[0].to_pylist() == ["kept"]
    assert store.table("rejected").count_rows() == 1
    assert next(store.output(None).iter_commits()).run_date == MONDAY


def test_forget_filters_external_tables_and_names_unknown_ids(
    make_store, run_command, tmp_path, capsys
):
    write_deltalake(tmp_path / "plays", ROWS)
    setting = f"tables.watches={tmp_path}/plays"
    assert run_command("forget", "o'secret", "typo", "--yes", "--set", setting) == 0
    assert "Not found in any table: 'typo'." in capsys.readouterr().err
    inputs = Inputs(make_store(setting), required=())
    assert inputs.rows("watches")["user_id"].to_pylist() == ["kept"]
    assert inputs.count_watches() == 2
    assert run_command("forget", "other", "--yes", "--set", setting) == 3
    assert "No table holds 'other'" in capsys.readouterr().err
