"""Local tables, whose metadata, driver-side reads and small writes need no JVM."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError

from mlam.storage.exceptions import translate_exceptions
from mlam.storage.table import Filters, Table

# Spark splits a file between tasks only at row group boundaries.
_WRITER_PROPERTIES = WriterProperties(compression="SNAPPY", max_row_group_size=250_000)
_WRITER_FEATURES = {"appendOnly", "invariants", "checkConstraints"}


class LocalTable(Table):
    """Overrides with delta-rs all but `frame`, `write_frame` and `merge`."""

    path: Path

    def is_supported(self) -> bool:
        """Return whether delta-rs can read and write the table, and its files are its rows.

        Deletion vectors, column mapping and a shallow clone's absolute paths are left to Spark.
        """
        if set(self.location) & set("[]|^\\"):
            return False  # delta-rs panics on these characters in a path
        if not self.exists():
            return True
        try:
            delta_table = self.open()
            protocol = delta_table.protocol()
            return (
                protocol.min_reader_version == 1
                and set(protocol.writer_features or ()) <= _WRITER_FEATURES
                and not any(":/" in path or path[0] == "/" for path in _list_paths(delta_table))
            )
        except DeltaError:
            return False

    def open(self, version: int | None = None) -> DeltaTable:
        self.require_exists()
        return DeltaTable(self.path, version)

    def get_version(self) -> int:
        return self.open().version()

    def get_properties(self) -> dict[str, str]:
        return self.open().metadata().configuration

    def list_columns(self, version: int | None = None) -> list[str]:
        return self.read_schema(version).names

    def read_schema(self, version: int | None = None) -> pa.Schema:
        return pa.schema(self.open(version).schema().to_arrow())

    def list_files(self, version: int | None = None) -> list[Path]:
        """Return the data files that the log lists."""
        return [self.path / unquote(path) for path in _list_paths(self.open(version))]

    def count_rows(self, version: int | None = None) -> int:
        return sum(pq.read_metadata(file).num_rows for file in self.list_files(version))

    def list_run_dates(self, version: int | None = None) -> list[dt.date]:
        partitions = self.open(version).partitions()
        return sorted(dt.date.fromisoformat(values["run_date"]) for values in partitions)

    def scan(
        self, version: int | None, columns: Sequence[str], filters: Filters | None = None
    ) -> pa.RecordBatchReader:
        """Stream stored `columns`, in their stored types."""
        delta_table = self.open(version)
        stored_schema = pa.schema(delta_table.schema().to_arrow())
        predicate = self._build_predicate(filters) if filters else None
        reader = pa.RecordBatchReader.from_stream(delta_table.scan(list(columns), predicate))
        schema = pa.schema({name: stored_schema.field(name).type for name in columns})
        return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in reader))

    @translate_exceptions()
    def read(
        self,
        version: int | None = None,
        columns: Sequence[str] | None = None,
        filters: Filters | None = None,
    ) -> pa.Table:
        stored_names = self.list_columns(version)
        if set(self.schema.columns) <= set(stored_names) or not self.is_owned():
            return self.scan(version, columns or stored_names, filters).read_all()
        names = list(columns or self.schema.columns)
        present_names = [name for name in names if name in stored_names] or stored_names[:1]
        rows = self.scan(version, present_names, filters).read_all()
        return self.schema.conform(rows).select(names)

    def iter_history(self) -> Iterable[Mapping[str, Any]]:
        return self.open().history()

    @translate_exceptions()
    def write_rows(
        self,
        rows: pa.Table | pa.RecordBatchReader,
        replacing: Filters | None = None,
        commit_metadata: str | None = None,
    ) -> None:
        self.create()
        if any(key.startswith("delta.constraints.") for key in self.get_properties()):
            # Only Spark's exception has a type that tells a violation from an I/O failure.
            super().write_rows(pa.table(rows), replacing, commit_metadata)
            return
        options: dict[str, Any] = {"mode": "append"}
        if replacing:
            options = {"mode": "overwrite", "predicate": self._build_predicate(replacing)}
        metadata = {"userMetadata": commit_metadata} if commit_metadata else None
        with self.lock():
            write_deltalake(
                self.open(),
                rows,
                writer_properties=_WRITER_PROPERTIES,
                commit_properties=CommitProperties(metadata),
                **options,
            )

    def append_batches(self, reader: pa.RecordBatchReader) -> None:
        """Append a stream in the columns of `schema`, in one commit."""
        self.write_rows(reader)

    @translate_exceptions()
    def delete(self, filters: Filters) -> None:
        self.require_writable()
        with self.lock():
            self.open().delete(self._build_predicate(filters))

    def _create(self, properties: dict[str, str]) -> None:
        DeltaTable.create(
            self.path,
            self._build_delta_schema(),
            partition_by=self.schema.partition,
            description=self.schema.comment,
            configuration=properties,
            raise_if_key_not_exists=False,
        )

    def _add_columns(self, names: list[str]) -> None:
        fields = [field for field in self._build_delta_schema().fields if field.name in names]
        self.open().alter.add_columns(fields)

    def _build_delta_schema(self) -> Schema:
        return Schema.from_json(json.dumps(self.schema.json))

    def _quote_string(self, text: str) -> str:
        # Spark 4 also reads a doubled quote. No predicate that it gets here has a backslash.
        return "'" + text.replace("'", "''") + "'"


def _list_paths(delta_table: DeltaTable) -> list[str]:
    return pa.table(delta_table.get_add_actions(flatten=True))["path"].to_pylist()
