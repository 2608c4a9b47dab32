"""Removal of users from the tables that mlam wrote, their old versions and their logs."""

import json
import re
import shutil
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import functions as F

from mlam.storage.exceptions import translate_exceptions
from mlam.storage.inputs import Inputs
from mlam.storage.local import LocalTable
from mlam.storage.normalization import convert_ids, normalize_id_column
from mlam.storage.runs import read_runs, save_run
from mlam.storage.store import Store
from mlam.storage.table import STATISTICS_PROPERTY, Table
from mlam.storage.vacuum import truncate_log, vacuum_table

USER_INPUTS = ("watches", "users", "blocks", "impressions")


def build_id_pattern(user_ids: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern for any of the ids as a whole word, also as JSON and SQL escape them."""
    forms = {
        form
        for user_id in user_ids
        for form in (
            user_id,
            json.dumps(user_id)[1:-1],
            json.dumps(user_id, ensure_ascii=False)[1:-1],
            user_id.replace("'", "''"),
            user_id.replace("'", "\\'"),
        )
    }
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, forms))})(?![^\W_])")


@translate_exceptions()
def find_stored_values(table: Table, user_ids: Collection[str]) -> dict[str, str]:
    """Map each stored value that refers to one of the normalized `user_ids` to that id.

    The values are those of `user_id`. A rejected row has no reliable columns, so there they are
    the records that contain an id as a whole word.
    """
    if table.schema.kind == "rejected":
        records = table.read(columns=["record"], filters={"kind": USER_INPUTS})[0].drop_null()
        pattern = build_id_pattern(user_ids)
        matches = filter(None, map(pattern.search, records.to_pylist()))
        return {match.string: match[0] for match in matches}
    if isinstance(table, LocalTable):
        expected_ids, values = pa.array(list(user_ids), pa.string()), []
        for batch in table.scan(None, ["user_id"]):
            stored_ids = batch[0].unique()
            values += stored_ids.filter(pc.is_in(convert_ids(stored_ids), expected_ids)).to_pylist()
        return dict(
            zip(values, convert_ids(pa.array(values, pa.string())).to_pylist(), strict=True)
        )
    pairs = table.frame().select("user_id", normalize_id_column(F.col("user_id")).alias("id"))
    return dict(map(tuple, pairs.where(F.col("id").isin(list(user_ids))).distinct().collect()))


def find_ids_in_external_tables(store: Store, user_ids: Collection[str]) -> dict[str, set[str]]:
    """Return, for each input table that mlam did not create, which of `user_ids` it holds."""
    inputs = Inputs(store, required=())
    return {
        kind: set(rows["user_id"].to_pylist())
        for kind in USER_INPUTS
        if not inputs.tables[kind].is_owned() and (rows := inputs.rows(kind, list(user_ids)))
    }


@translate_exceptions()
def erase_users(table: Table, user_ids: Collection[str]) -> int:
    """Remove the users from every file of `table`, and return the number of rows deleted."""
    column = "record" if table.schema.kind == "rejected" else "user_id"
    with table.lock():
        row_count = 0
        if values := list(find_stored_values(table, user_ids)):
            # DELETE would copy the values into the log, as its predicate.
            source = table.store.spark.createDataFrame(pa.table({column: values}))
            condition = f"old.{column} = new.{column}"
            row_count = table.merge(source, condition, "WHEN MATCHED THEN DELETE")
        _purge_history(table, build_id_pattern(user_ids))
    return row_count


def erase_run_messages(store: Store, user_ids: Collection[str]) -> None:
    """Mask the ids that the error messages in `runs` quote."""
    pattern = re.compile("|".join(re.escape(repr(user_id)) for user_id in user_ids))
    runs = [run for run in read_runs(store) if pattern.search(run["message"] or "")]
    for run in runs:
        save_run(store, run | {"message": pattern.sub("***", run["message"])})
    if runs:
        table = store.table("runs")
        with table.lock():
            _purge_history(table, pattern)


def delete_input_copies(store: Store) -> None:
    """Delete the copies of input rows that a killed ingest or the demo left in the home."""
    for path in store.settings.home.glob("demo/*/watches.parquet"):
        path.unlink()
    for directory in store.settings.home.glob(".ingest-*/"):
        shutil.rmtree(directory)


def _purge_history(table: Table, id_pattern: re.Pattern[str]) -> None:
    properties = table.get_properties()
    if not isinstance(table, LocalTable):
        # A deletion vector only marks rows as deleted. This rewrites their files.
        table.run_sql(f"REORG TABLE {table.sql_name} APPLY (PURGE)")
    vacuum_table(table, retention_hours=0)
    # Predicates and column statistics put values in the log. Otherwise it is kept, for rollback.
    if properties.get(STATISTICS_PROPERTY) != "0" or any(
        id_pattern.search(str(value))
        for entry in table.iter_history()
        for name, value in (entry.get("operationParameters") or {}).items()
        if "predicate" in name.lower()
    ):
        truncate_log(table)
