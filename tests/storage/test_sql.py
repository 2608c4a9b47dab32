import datetime as dt

import pyarrow as pa
import pytest

from mlam.errors import SetupError
from mlam.storage.runs import list_runs, record_run

MONDAY, TUESDAY = dt.date(2024, 1, 1), dt.date(2024, 1, 2)


def test_sql_reads_the_latest_date_and_escapes_formulas(store, publish_run, run_command, capsys):
    publish_run(TUESDAY, "=1+1")
    publish_run(MONDAY, "backfill")
    select = "SELECT movie_id, -1.5 AS n FROM for_you WHERE user_id = 'kept'"
    assert run_command("sql", select, "--csv") == 0
    assert capsys.readouterr().out.splitlines() == ["movie_id,n", "'=1+1,-1.5"]
    assert "VIEW `new_releases`" in (store.settings.home / "init.sql").read_text()

    store.table("blocks").append(pa.table({"user_id": ["u", "u"], "movie_id": ["a", "b"]}))
    assert run_command("sql", "DELETE FROM blocks WHERE movie_id = 'a'") == 0
    assert store.table("blocks").read()["movie_id"].to_pylist() == ["b"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT * FROM nowhere", "There is no table `nowhere`"),
        ("SELECT `File too large`", "cannot be resolved"),
        ("SELECT CAST('File too large' AS INT)", "cannot be cast"),
        ("SELECT raise_error('OutOfMemoryError')", "USER_RAISED_EXCEPTION"),
    ],
)
def test_errors_are_classified_by_type(spark, run_command, capsys, statement, message):
    assert run_command("sql", statement) == 3
    assert message in capsys.readouterr().err


def test_commands_exit_with_the_code_of_their_error(run_command, capsys):
    assert run_command("ingest") == 2
    assert run_command("runs", "--set", "score.topk=3") == 2
    assert run_command("rollback") == 3
    assert run_command("promote", "1") == 3
    assert len(capsys.readouterr().err.splitlines()) == 4


def test_runs_reports_what_readers_see(store, run_command, capsys):
    table = store.output(None)
    with pytest.raises(SetupError), record_run(store, table, MONDAY, short_lists=1200) as run:
        table.publish(pa.table({"user_id": ["u"]}), MONDAY, run.run_id, None)
        raise SetupError("audiences is read-only.")
    with pytest.raises(SetupError), record_run(store, table, TUESDAY):
        raise SetupError("No Java.")
    assert [run["status"] for run in list_runs(store)] == ["complete", "failed"]
    assert run_command("runs") == 0
    assert "1,200 short list(s). After publishing: audiences is" in capsys.readouterr().out
