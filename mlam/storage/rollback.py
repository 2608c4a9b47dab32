"""Reverting a published run in every table that shows it.

Delta has no transaction across tables. The output's commit comes first and names the reverted
run, and the status in `runs` changes last, so that a rerun finishes an interrupted rollback.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

lazy from pyspark.sql import DataFrame
lazy from pyspark.sql import functions as F

from mlam.errors import CheckError, InputError, MlamError
from mlam.storage.exceptions import get_messages_by_type, translate_exceptions
from mlam.storage.inputs import Inputs
from mlam.storage.normalization import normalize_id_column
from mlam.storage.runs import list_runs, save_run
from mlam.storage.session import override_conf
from mlam.storage.store import Store
from mlam.storage.table import Commit, Table, format_commit_metadata

_EXTRA_TABLES = ("similar_movies", "audiences")
_TIME_TRAVEL_CONF = {
    # Delta otherwise refuses versions older than 7 days, even if their files are still there.
    "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
}
_MISSING_DATA_TYPES = {
    "java.io.FileNotFoundException",
    "org.apache.spark.sql.delta.VersionNotFoundException",
}


class EarlierRun(NamedTuple):
    """What a date held before a run replaced it."""

    run_id: str | None  # None if it held no rows
    rows: DataFrame | None  # None if it held no rows, or they have been vacuumed


@translate_exceptions()
def roll_back_run(
    store: Store, date: dt.date | None = None, output: str | None = None, force: bool = False
) -> list[str]:
    """Revert the run that `date` shows (default: the latest date), and return lines to print.

    Args:
        force: Go ahead even if readers would see a movie that has since been withdrawn.
    """
    table = store.output(output)
    table.require_exists()
    table.require_writable()
    with table.lock():
        if commit := _find_unfinished_rollback(table, date):
            lines = [f"Finished the interrupted rollback of {commit.reverted_run_id}."]
        else:
            lines = [_revert_output(table, date, force)]
            commit = next(table.iter_commits())
    return [*lines, *_finish_rollback(store, commit)]


def _find_unfinished_rollback(table: Table, date: dt.date | None) -> Commit | None:
    commit = next((c for c in table.iter_commits() if date in (None, c.run_date)), None)
    run_ids = {run["run_id"] for run in list_runs(table.store) if run["status"] != "rolled_back"}
    return commit if commit and commit.reverted_run_id in run_ids else None


def _revert_output(table: Table, date: dt.date | None, force: bool) -> str:
    run_dates = table.list_run_dates()
    if not run_dates or (date and date not in run_dates):
        raise InputError(f"{table.name} holds no run{f' for {date}' if date else 's'}.")
    date = date or run_dates[-1]
    other_dates = [other_date for other_date in run_dates if other_date != date]
    run_id = _require_history(table, date)
    with _allow_time_travel(table):
        earlier = _find_earlier_run(table, date, run_id)
        visible_rows = earlier.rows
        if earlier.rows is not None:
            outcome = f"shows {earlier.run_id} for {date} again."
            note = ""
        else:
            note = f"The rows of {earlier.run_id} have been vacuumed. " if earlier.run_id else ""
            if not other_dates:
                raise InputError(f"{note}{table.name} has no earlier run, so it is unchanged.")
            outcome = f"no longer holds {date}. Its latest date is {other_dates[-1]}."
            is_latest = date > other_dates[-1]
            visible_rows = _read_date(table, other_dates[-1]) if is_latest else None
        if visible_rows is not None and not force:
            _require_no_withdrawn_movies(table.store, visible_rows)
        _restore_rows(table, date, earlier, run_id)
    return f"Rolled back {run_id}. {note}{table.name} {outcome}"


def _finish_rollback(store: Store, commit: Commit) -> Iterator[str]:
    date, run_id = commit.run_date, str(commit.reverted_run_id)
    for table in map(store.table, _EXTRA_TABLES):
        if table.is_owned() and table.get_published_run_id(date) == run_id:
            with table.lock(), _allow_time_travel(table):
                earlier = _find_earlier_run(table, date, run_id)
                _restore_rows(table, date, earlier, run_id)
            if earlier.rows is None:
                yield f"{table.name} no longer holds {date}."
            else:
                yield f"{table.name} shows {earlier.run_id} for {date} again."
    for run in list_runs(store):
        if run["run_id"] == run_id:
            save_run(store, run | {"status": "rolled_back"})


def _require_history(table: Table, date: dt.date) -> str:
    """Return the run that `date` shows, if the log still says what the date held before it."""
    commits = [commit for commit in table.iter_commits() if commit.run_date == date]
    run_id = commits[0].run_id if commits else None
    runs = [
        run
        for run in list_runs(table.store)
        if (run["output"], run["run_date"], run["status"]) == (table.name, date, "complete")
    ]
    has_earlier_commit = any(
        commit.version < _find_publish_version(commits, run_id) for commit in commits
    )
    has_earlier_run = any(run["run_id"] != run_id for run in runs)
    if run_id is None or (has_earlier_run and not has_earlier_commit):
        raise InputError(
            f"The Delta log of {table.name} no longer records what {date} held before its "
            f"current run, so nothing was rolled back. Replace it with `mlam score --date {date}`."
        )
    return run_id


def _find_publish_version(commits: list[Commit], run_id: str | None) -> int:
    # A restored run is reverted from its first commit, so that each rollback goes further back.
    return min((commit.version for commit in commits if commit.run_id == run_id), default=0)


def _find_earlier_run(table: Table, date: dt.date, run_id: str) -> EarlierRun:
    commits = [commit for commit in table.iter_commits() if commit.run_date == date]
    version = _find_publish_version(commits, run_id)
    earlier_run_id = next((commit.run_id for commit in commits if commit.version < version), None)
    if earlier_run_id is None:
        return EarlierRun(None, None)
    try:
        with translate_exceptions():
            rows = _read_date(table, date, version - 1)
            # Counting would read only the log. This opens every file.
            has_rows = bool(rows.select("run_id").distinct().collect())
    except MlamError as error:
        if not _MISSING_DATA_TYPES & get_messages_by_type(error.__cause__ or error).keys():
            raise
        has_rows = False
    return EarlierRun(earlier_run_id, rows if has_rows else None)


def _restore_rows(table: Table, date: dt.date, earlier: EarlierRun, reverted_run_id: str) -> None:
    run_id = None if earlier.rows is None else earlier.run_id
    metadata = format_commit_metadata(date, run_id, reverted_run_id=reverted_run_id)
    if earlier.rows is None:
        table.write_rows(table.schema.arrow.empty_table(), {"run_date": date}, metadata)
    else:
        table.write_frame(earlier.rows, {"run_date": date}, metadata)


def _require_no_withdrawn_movies(store: Store, rows: DataFrame) -> None:
    inputs = Inputs(store, required=())
    if "movies" not in inputs.versions:
        return
    movies = inputs.movies().select(["movie_id", "withdrawn"]).to_pylist()
    allowed_ids = {movie["movie_id"] for movie in movies if not movie["withdrawn"]}
    listed_ids = rows.select(normalize_id_column(F.col("movie_id"))).distinct().collect()
    if withdrawn_ids := sorted({row[0] for row in listed_ids} - allowed_ids):
        raise CheckError(
            f"The earlier run lists {len(withdrawn_ids):,} movie(s) since withdrawn or deleted, "
            f"such as {withdrawn_ids[0]!r}. Nothing was rolled back. Run `mlam score` again, "
            "or pass --yes to show them anyway."
        )


def _read_date(table: Table, date: dt.date, version: int | None = None) -> DataFrame:
    return table.frame(version).where(F.col("run_date") == date)


def _allow_time_travel(table: Table) -> AbstractContextManager[None]:
    return override_conf(table.store.spark, _TIME_TRAVEL_CONF)
