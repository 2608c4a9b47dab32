"""Spark SQL over a home's tables, by name."""

import json
import re
from contextlib import ExitStack

lazy from pyspark.errors import AnalysisException
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql.types import StructType

from mlam.errors import InputError, SettingsError
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.local import LocalTable
from mlam.storage.schemas import SHELVES
from mlam.storage.store import Store
from mlam.storage.table import Table, quote_name, spark_path
from mlam.storage.views import build_view_statements

_WRITE_KEYWORDS = {
    *("alter", "comment", "create", "delete", "insert", "merge", "optimize", "reorg", "replace"),
    *("restore", "truncate", "update", "vacuum"),
}
_READ_START = re.compile(r"[\s(]*(select|show|desc|describe|explain)\b")
_QUERY_START = re.compile(r"[\s(]*(select|with)\b")


@translate_exceptions()
def run_query(store: Store, statement: str, *, use_snapshots: bool = False) -> DataFrame:
    """Run one statement, in which the tables and both shelves are known by name.

    Args:
        use_snapshots: For a plain query, bind each local table to the files that its log lists
            now. Spark then need not replay the log, which takes seconds in a new JVM. The views
            do not follow later commits, so this is for a session that ends with the query.
    """
    if not statement.strip():
        raise SettingsError('Give a statement, such as "SELECT * FROM for_you LIMIT 10".')
    lowercase = statement.lower()
    words = set(re.findall(r"`([^`]+)`", lowercase) + re.split(r"\W+", lowercase))
    if words & set(SHELVES):
        words.add("recommendations")
    # Spark takes a second to open each table, so only those that the statement names are opened.
    names = [name for name in store.list_names() if name.lower() in words or "show" in words]
    may_write = words & _WRITE_KEYWORDS and not _READ_START.match(lowercase)
    is_query = _QUERY_START.match(lowercase) and not may_write
    tables = map(store.table, names) if use_snapshots and is_query else ()
    snapshot_names = {table.name for table in tables if _create_snapshot_view(table)}
    for view_name, view_statement in build_view_statements(store, names).items():
        if view_name not in snapshot_names and (view_name.lower() in words or "show" in words):
            store.spark.sql(view_statement)
    with ExitStack() as stack:
        # Spark runs a write inside `sql`, and a query only later. Sorting prevents deadlock.
        tables = map(store.table, names) if may_write else ()
        for table in sorted(tables, key=lambda table: table.location):
            if table.is_owned():
                stack.enter_context(table.lock())
        try:
            return store.spark.sql(statement)
        except AnalysisException as error:
            if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND":
                raise
            missing_name = (error.getMessageParameters() or {}).get("relationName")
            known_names = ", ".join(build_view_statements(store, store.list_names()))
            raise InputError(
                f"There is no table {missing_name}. {store.settings.home} has: "
                f"{known_names or 'no tables yet'}."
            ) from error


def _create_snapshot_view(table: Table) -> bool:
    """Create a temporary view of the table's current files. Return False if Delta must read it."""
    if not isinstance(table, LocalTable) or not table.is_owned():
        return False
    delta_table = table.open()
    files = table.list_files(delta_table.version())
    # Parquet's reader takes a partition's value from its directory, which Delta may name freely.
    prefix = f"{table.schema.partition}=" if table.schema.partition else ""
    if not files or not all(file.parent.name.startswith(prefix) for file in files):
        return False
    schema = StructType.fromJson(json.loads(delta_table.schema().to_json()))
    reader = table.store.spark.read.schema(schema)
    if table.schema.partition:
        reader = reader.option("basePath", f"file:{table.path}")
    frame = reader.parquet(*map(spark_path, files)).select(*map(quote_name, schema.names))
    frame.createOrReplaceTempView(quote_name(table.name))
    return True
