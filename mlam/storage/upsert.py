"""Applies a parsed file to an input table. An update changes only the values that it states.

The changes are resolved in DuckDB. A load that only adds rows to a local table is an append,
with no JVM; any other is one Spark MERGE. delta-rs's own merge holds the table in memory and
copies ids into the log.
"""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
lazy from pyspark.sql import DataFrame

from mlam.errors import CheckError, ConflictError
from mlam.ingestion.columns import EVENT_KINDS, WINDOW_KINDS
from mlam.ingestion.reader import ParsedFile
from mlam.ingestion.sql import normalize_id_sql, quote_literal
from mlam.scratch import open_scratch_database
from mlam.storage.local import LocalTable
from mlam.storage.normalization import normalize_id_column
from mlam.storage.schemas import Schema
from mlam.storage.table import Table
from mlam.storage.windows import resolve_windows

MAX_ATTEMPTS = 5
_PARQUET_FORMAT = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")  # Spark may write INT96.


class UpsertResult(NamedTuple):
    inserted_count: int
    updated_count: int
    row_count: int


def upsert_file(table: Table, parsed: ParsedFile, defaults: Mapping[str, Any]) -> UpsertResult:
    """Write `parsed` to `table` in one commit. `defaults` fill the nulls of inserted rows."""
    table.create()
    for _ in range(MAX_ATTEMPTS - 1):
        try:
            return _upsert_once(table, parsed, defaults)
        except ConflictError:
            continue  # Only a table off the local disk has no lock against other writers.
    return _upsert_once(table, parsed, defaults)


def resolve_changes(
    connection: duckdb.DuckDBPyConnection,
    schema: Schema,
    stored_rows: pa.Table | ds.Dataset,
    parsed: ParsedFile,
) -> None:
    """Create the relations `inserted` and `updated` in `connection`.

    `updated` has every column of the changed rows, and each stored key as `old_<column>`.
    """
    if schema.kind in WINDOW_KINDS:
        changes = resolve_windows(stored_rows, parsed)
        old_rows, new_rows = (
            pa.Table.from_pylist([pair[side] for pair in changes.updated], schema.arrow)
            for side in (0, 1)
        )
        for name in schema.key:
            new_rows = new_rows.append_column(f"old_{name}", old_rows[name])
        connection.register("updated", new_rows)
        connection.register("inserted", pa.Table.from_pylist(changes.inserted, schema.arrow))
        return
    connection.register("stored", stored_rows)
    connection.read_parquet(glob.escape(str(parsed.path)), hive_partitioning=False).to_view("file")
    # Stored ids may predate normalization. They keep their spelling, which models also hold.
    keys = {name: f'incoming."{name}"' if name in parsed.columns else "NULL" for name in schema.key}
    condition = " AND ".join(
        f"{normalize_id_sql(f'old.{name}')} = {value}"
        if name.endswith("_id")
        else f"old.{name} IS NOT DISTINCT FROM {value}"
        for name, value in keys.items()
    )
    values = {name: f'old."{name}"' for name in schema.columns}
    values |= {n: _build_update_sql(schema, n) for n in parsed.columns if n not in schema.key}
    is_changed = " OR ".join(f'({sql}) IS DISTINCT FROM old."{n}"' for n, sql in values.items())
    given_keys = [name for name in schema.key if name in parsed.columns]
    is_matched = " AND ".join(f"file.{n} IS NOT DISTINCT FROM matched.new_{n}" for n in given_keys)
    # The right side is the one held in memory, and the optimizer cannot tell which is smaller.
    connection.execute(f"""
        SET disabled_optimizers = 'join_order,build_side_probe_side';
        CREATE TABLE matched AS
        SELECT {", ".join(f'{sql} AS "{name}"' for name, sql in values.items())},
            {", ".join(f"incoming.{name} AS new_{name}" for name in given_keys)},
            {is_changed} AS is_changed
        FROM stored old JOIN file incoming ON {condition};
        CREATE VIEW updated AS
        SELECT {", ".join(f'"{name}"' for name in values)},
            {", ".join(f"{name} AS old_{name}" for name in schema.key)}
        FROM matched WHERE is_changed;
        CREATE VIEW inserted AS
        SELECT {", ".join(f'file."{name}"' for name in parsed.columns)}
        FROM file ANTI JOIN matched ON {is_matched}
    """)


def _build_update_sql(schema: Schema, name: str) -> str:
    """Return SQL for the new value of the column `name` in a matched row."""
    new, old = f'incoming."{name}"', f'old."{name}"'
    if schema.kind in EVENT_KINDS:
        return f"coalesce({new}, {old})"
    value = f"if(len({new}) > 0, {new}, {old})" if name in ("cast", "genres") else new
    if name == "cast":
        # Stored names carry no role, so a row with directors only can add to them, not replace.
        added = f"list_filter({new}, lambda x: NOT list_contains({old}, x))"
        value = f"if(incoming.is_cast_partial AND {old} IS NOT NULL, {added} || {old}, {value})"
        return f"if(list_contains(cleared_columns, 'cast') AND len({new}) = 0, NULL, {value})"
    return f"if(list_contains(cleared_columns, '{name}'), NULL, coalesce({value}, {old}))"


def _upsert_once(table: Table, parsed: ParsedFile, defaults: Mapping[str, Any]) -> UpsertResult:
    schema = table.schema
    with table.lock(), open_scratch_database(parsed.path.parent) as (connection, directory):
        version = table.get_version()
        previous_count = table.count_rows(version)
        resolve_changes(connection, schema, _read_stored_rows(table, version, parsed), parsed)
        [(updated_count, inserted_count)] = connection.execute(
            "SELECT (SELECT count(*) FROM updated), (SELECT count(*) FROM inserted)"
        ).fetchall()
        if table.get_version() != version:
            raise ConflictError(f"Another job changed {table.name}. Trying again is safe.")
        inserted = _read_inserted_rows(connection, schema, defaults)
        if isinstance(table, LocalTable) and not updated_count:
            if inserted_count:
                table.append_batches(inserted)
        elif updated_count or inserted_count:
            _merge_changes(table, connection, inserted, directory)
        row_count = table.count_rows()
        if table.path and row_count != previous_count + inserted_count:
            raise CheckError(
                f"{table.name} has {row_count:,} rows after {inserted_count:,} were added to "
                f"{previous_count:,}. Another program may be writing to it."
            )
    return UpsertResult(inserted_count, updated_count, row_count)


def _read_stored_rows(table: Table, version: int, parsed: ParsedFile) -> pa.Table | ds.Dataset:
    """Return stored rows that include every row that `parsed` can update."""
    schema = table.schema
    if schema.kind in WINDOW_KINDS:
        return schema.conform(table.read(version))
    if isinstance(table, LocalTable):
        files = table.list_files(version)
        return ds.dataset(files, schema.arrow, _PARQUET_FORMAT)
    stored, incoming = table.frame(version), _read_parquet(table, parsed.path)
    conditions = [
        (normalize_id_column(stored[name]) if name.endswith("_id") else stored[name]).eqNullSafe(
            incoming[name]
        )
        for name in schema.key
        if name in parsed.columns
    ]
    return schema.conform(stored.join(incoming, conditions, "left_semi").toArrow())


def _read_inserted_rows(
    connection: duckdb.DuckDBPyConnection, schema: Schema, defaults: Mapping[str, Any]
) -> pa.RecordBatchReader:
    def complete_batch(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        rows = schema.conform(batch)
        for name in defaults.keys() & schema.columns.keys():
            values = rows[name].fill_null(pa.scalar(defaults[name], rows[name].type))
            rows = rows.set_column(rows.column_names.index(name), name, values)
        return rows.to_batches()

    batches = connection.table("inserted").to_arrow_reader()
    completed_batches = (part for batch in batches for part in complete_batch(batch))
    return pa.RecordBatchReader.from_batches(schema.arrow, completed_batches)


def _merge_changes(
    table: Table,
    connection: duckdb.DuckDBPyConnection,
    inserted: pa.RecordBatchReader,
    directory: Path,
) -> None:
    key, columns = table.schema.key, [f"`{name}`" for name in table.schema.columns]
    ds.write_dataset(inserted, directory / "inserted", format="parquet")
    files = sorted(directory.glob("inserted/*.parquet"))
    connection.register("completed", ds.dataset(files, table.schema.arrow))
    # An inserted row is its own stored key, so that two loads at once cannot both insert it.
    connection.execute(f"""
        COPY (SELECT DISTINCT * FROM updated UNION ALL BY NAME
              SELECT *, {", ".join(f"{name} AS old_{name}" for name in key)} FROM completed)
        TO {quote_literal(directory / "changes.parquet")}
    """)
    table.merge(
        _read_parquet(table, directory / "changes.parquet"),
        " AND ".join(f"old.{name} <=> new.old_{name}" for name in key),
        f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{name} = new.{name}' for name in columns)} "
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) "
        f"VALUES ({', '.join(f'new.{name}' for name in columns)})",
    )


def _read_parquet(table: Table, path: Path) -> DataFrame:
    """Spark's readers expand globs, and resolve a bare path on the default file system."""
    escaped_path = "".join(f"\\{char}" if char in "\\*?[]{}" else char for char in str(path))
    return table.store.spark.read.parquet(f"file:{escaped_path}")
