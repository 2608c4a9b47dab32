"""Opens a file or a directory of any supported format in DuckDB, with no value converted yet.

The relation `source` then holds the rows, in columns c0, c1, ..., and the table `malformed`
holds the lines that are not rows.
"""

import csv
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from mlam.errors import InputError, SetupError
from mlam.ingestion.columns import ColumnMapping, find_first_match, list_mapped_names
from mlam.ingestion.formats import RawRows, format_json_pointer, load_rows
from mlam.ingestion.sql import quote_literal
from mlam.scratch import open_scratch_database
from mlam.settings import Settings


@dataclass(frozen=True)
class Source:
    connection: duckdb.DuckDBPyConnection
    names: list[str]
    types: list[str]
    raw: RawRows

    def get_cell(self, name: str) -> tuple[str, str]:
        """Return the SQL name and the type of the column `name`."""
        index = self.names.index(name)
        return f"c{index}", self.types[index]

    def build_text_sql(self, name: str) -> str:
        """Return SQL for the column `name` as text. A list or a struct becomes JSON."""
        cell, cell_type = self.get_cell(name)
        if cell_type.endswith("]") or cell_type.startswith("STRUCT"):
            return f"to_json({cell})::VARCHAR"
        if cell_type == "BLOB":
            return f"decode({cell})"
        if cell_type in ("DOUBLE", "FLOAT"):
            # One null makes pandas store integers as floats.
            return rf"nullif(regexp_replace({cell}::VARCHAR, '\.0$', ''), 'nan')"
        return f"{cell}::VARCHAR"

    def build_record_sql(self) -> str:
        """Return SQL for a whole row as JSON text."""
        pairs = (f"{quote_literal(name)}, c{index}" for index, name in enumerate(self.raw.names))
        return f"json_object({', '.join(pairs)})::VARCHAR"

    def build_explicit_null_sql(self, name: str) -> str:
        """Return a SQL condition for rows that give `name` as a JSON null, and do not omit it."""
        if not self.raw.is_json:
            return "false"
        return f"json_type(line, {format_json_pointer(name)}) = 'NULL'"

    def describe_rows(self, row_indices: list[int]) -> str:
        """Return the position of the rows in the file, such as "lines 2 and 9"."""
        offsets = self.raw.line_offsets or [(0, 1)]
        numbers = (
            index + offsets[bisect_right(offsets, index, key=lambda pair: pair[0]) - 1][1]
            for index in row_indices
        )
        return f"{'lines' if self.raw.line_offsets else 'rows'} {' and '.join(map(str, numbers))}"


@contextmanager
def open_source(
    kind: str, path: Path, settings: Settings, temporary_directory: Path | None
) -> Iterator[Source]:
    """Yield the rows at `path`. A failure to read them, in the caller too, raises `InputError`."""
    if not path.exists():
        raise InputError("There is no such file.")
    with open_scratch_database(temporary_directory) as (connection, directory):
        try:
            raw = load_rows(connection, kind, path, settings, directory)
            names = _create_source_view(connection, raw.names, settings.columns.get(kind, {}))
            types = [str(column_type) for column_type in connection.table("source").types]
            yield Source(connection, names, types, raw)
        except UnicodeError:
            raise InputError(
                f"The file is not {settings.ingest.encoding} text. Name its encoding, as in "
                "--set ingest.encoding=cp1252 or --set ingest.encoding=utf-16."
            ) from None
        except (duckdb.Error, OSError, EOFError, zlib.error, csv.Error) as error:
            cause = str(error).splitlines()[0]
            is_disk_full = isinstance(error, OSError | duckdb.IOException) and "No space" in cause
            if is_disk_full or isinstance(error, duckdb.OutOfMemoryException):
                raise SetupError(f"Cannot read {path}: {cause}") from None
            raise InputError(f"The file cannot be read: {cause}") from None


def _create_source_view(
    connection: duckdb.DuckDBPyConnection, raw_names: list[str], mapping: ColumnMapping
) -> list[str]:
    """Create `source`: `raw` and the mapped nested fields, such as `details.Starring`."""
    names, types = list(raw_names), connection.table("raw").types
    columns = [f"c{index}" for index in range(len(names))]
    for name in list_mapped_names(mapping):
        parent, *keys = name.split(".")
        if keys and name not in names and (matches := find_first_match([parent], raw_names)):
            index = raw_names.index(matches[0])
            document = f"c{index}" if str(types[index]) == "VARCHAR" else f"to_json(c{index})"
            field = f"try(json_extract_string({document}, {format_json_pointer(*keys)}))"
            if connection.sql(f"SELECT 1 FROM raw WHERE {field} IS NOT NULL LIMIT 1").fetchall():
                columns.append(f"{field} AS c{len(names)}")
                names.append(name)
    columns += ["line"] * ("line" in connection.table("raw").columns)
    connection.execute(f"CREATE VIEW source AS SELECT {', '.join(columns)} FROM raw")
    return names
