"""Loaders that fill the DuckDB relations `raw` and `malformed` from each file format."""

import csv
import glob
import gzip
import io
import json
import re
from pathlib import Path
from typing import NamedTuple, TextIO
from urllib.parse import unquote

import duckdb
import pyarrow as pa
lazy import fastexcel

from mlam.errors import InputError, SettingsError
from mlam.ingestion.columns import EVENT_KINDS, list_known_names
from mlam.ingestion.delimited import MAX_RECORD_CHARACTERS, RecordScanner, read_header
from mlam.ingestion.sql import quote_literal
from mlam.settings import Settings

_FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
}
_MOVIELENS_COLUMNS = {
    "movies": ["movie_id", "title", "genres"],
    "watches": ["user_id", "movie_id", "rating", "timestamp"],
    "users": ["user_id", "gender", "age", "occupation", "zip"],
}
_BLANK_LINE = re.compile(r"\n[ \t]*+(?=\n)")


class RawRows(NamedTuple):
    names: list[str]
    record_count: int  # counted while reading, independently of `raw` and `malformed`
    is_json: bool = False
    line_offsets: list[tuple[int, int]] | None = None  # see `ScanResult`
    preamble_line_count: int = 0


def load_rows(
    connection: duckdb.DuckDBPyConnection,
    kind: str,
    path: Path,
    settings: Settings,
    directory: Path,
) -> RawRows:
    """Load a file, or a directory of parts. Temporary files go to `directory`."""
    connection.execute("CREATE TABLE malformed (record VARCHAR, reason VARCHAR)")
    # Messages name rows by position, which only the small inputs need.
    connection.execute(f"SET preserve_insertion_order = {kind not in EVENT_KINDS}")
    parts = _list_parts(path)
    formats = set(map(_get_format, parts))
    if formats == {"parquet"}:
        return _load_parquet(connection, parts, path.is_dir())
    if formats == {"json"}:
        return _load_json(connection, kind, parts, settings.ingest.encoding, directory / "copy")
    if formats <= {"delimited", "workbook"}:
        return _load_delimited(connection, kind, parts, settings, directory / "copy")
    if path.is_dir():
        suffixes = sorted({part.suffix or part.name for part in parts})
        raise InputError(f"The directory must hold parts of one format, not {', '.join(suffixes)}.")
    raise InputError(f"The name must end in {', '.join(_FORMATS)}. Text files may add .gz.")


def format_json_pointer(*keys: str) -> str:
    """Return the SQL literal of the JSON pointer to a nested key."""
    return quote_literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


def _get_format(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _list_parts(path: Path) -> dict[Path, dict[str, str | None]]:
    """Return each data file with the values of its `name=value` subdirectories."""
    if not path.is_dir():
        return {path: {}}
    if (path / "_delta_log").exists():
        # Its directory also holds the rows of older versions.
        raise InputError(
            "It is a Delta table. Name it in the `tables` setting; it needs no ingest."
        )
    parts = {}
    for file in sorted(path.rglob("*")):
        names = file.relative_to(path).parts
        if file.is_file() and file.stat().st_size and not any(name[0] in "._" for name in names):
            pairs = (unquote(name).split("=", 1) for name in names[:-1] if "=" in name)
            parts[file] = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}
    if not parts:
        raise InputError("The directory holds no data files.")
    return {file: parts[file] for file in parts if _get_format(file) == "parquet"} or parts


def _open_text(path: Path, encoding: str) -> TextIO:
    """Python decodes, because DuckDB supports few encodings and refuses mixed line endings."""
    if _get_format(path) == "workbook":
        return _convert_workbook(path)
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        if path.suffix.lower() == ".gz":
            return gzip.open(path, "rt", encoding=codec)
        return path.open(encoding=codec)
    except LookupError:
        raise SettingsError(f"Setting ingest.encoding: {encoding} is not an encoding.") from None


def _convert_workbook(path: Path) -> TextIO:
    """Return the first sheet as CSV, so that its header and values follow the same rules."""
    try:
        workbook = fastexcel.read_excel(path)
        sheet = workbook.load_sheet(0, header_row=None, dtypes="string", eager=True)
    except fastexcel.FastExcelError as error:
        raise InputError(f"The workbook cannot be read: {str(error).splitlines()[0]}") from None
    text = io.StringIO(newline=None)
    rows = zip(*(column.to_pylist() for column in sheet.columns), strict=True)
    csv.writer(text, quoting=csv.QUOTE_NOTNULL).writerows(rows)
    text.seek(0)
    return text


def _build_read_csv_sql(path: Path, field_count: int, delimiter: str, quote: str) -> str:
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(field_count))
    return f"""read_csv({quote_literal(glob.escape(str(path)))}, columns = {{{columns}}},
        delim = '{delimiter}', quote = '{quote}', escape = '{quote}', new_line = '\\n',
        header = false, auto_detect = false, hive_partitioning = false,
        max_line_size = {4 * MAX_RECORD_CHARACTERS}, buffer_size = {16 * MAX_RECORD_CHARACTERS})"""


def _load_delimited(
    connection: duckdb.DuckDBPyConnection,
    kind: str,
    parts: dict[Path, dict[str, str | None]],
    settings: Settings,
    copy_path: Path,
) -> RawRows:
    known_names = list_known_names(kind, settings.columns.get(kind, {}))
    names: list[str] = []
    record_count = preamble_line_count = 0
    for path, partition in parts.items():
        with (
            _open_text(path, settings.ingest.encoding) as text,
            copy_path.open("w", encoding="utf-8", newline="") as copy,
        ):
            default_names, field_count = settings.ingest.header, text.readline().count("::") + 1
            if ".dat" in path.name.lower() and 1 < field_count != len(default_names or ()):
                default_names = _MOVIELENS_COLUMNS.get(kind)
            text.seek(0)
            header = read_header(text, known_names, default_names)
            scanner = RecordScanner(header, prefers_backslash=path.name.startswith("part-"))
            result = scanner.copy_records(text, copy)
        part_names = [*header.names, *partition]
        cells = [f"c{index}" for index in range(len(header.names))]
        cells += ["NULL" if value is None else quote_literal(value) for value in partition.values()]
        if not names:
            names, columns = part_names, (f"c{index} VARCHAR" for index in range(len(cells)))
            connection.execute(f"CREATE TABLE raw ({', '.join(columns)})")
        elif sorted(part_names) != sorted(names):
            raise InputError(f"{path.name} has the columns {part_names}, but others have {names}.")
        elif part_names != names:
            cells = [cells[part_names.index(name)] for name in names]
        if result.record_count:
            rows = _build_read_csv_sql(copy_path, len(header.names), scanner.delimiter, '"')
            connection.execute(f"INSERT INTO raw SELECT {', '.join(cells)} FROM {rows}")
        if result.malformed:
            malformed = pa.table(list(zip(*result.malformed, strict=True)), ["record", "reason"])
            connection.from_arrow(malformed).insert_into("malformed")
        record_count += result.record_count + len(result.malformed)
        preamble_line_count += sum(bool(line.strip(" \t\n,;|")) for line in header.preamble)
    copy_path.unlink()
    line_offsets = result.line_offsets if len(parts) == 1 else None
    return RawRows(names, record_count, False, line_offsets, preamble_line_count)


def _load_json(
    connection: duckdb.DuckDBPyConnection,
    kind: str,
    parts: dict[Path, dict[str, str | None]],
    encoding: str,
    copy_path: Path,
) -> RawRows:
    """Values are read as text, since inferring types would round long ids and drop odd rows."""
    connection.execute("CREATE TABLE lines (line VARCHAR, is_valid BOOLEAN)")
    record_count = 0
    for path, partition in parts.items():
        with _open_text(path, encoding) as text, copy_path.open("w", encoding="utf-8") as copy:
            record_count += _copy_json_lines(
                text, copy, kind, ".json" in map(str.lower, path.suffixes)
            )
        line_sql = f"json_merge_patch(c0, {quote_literal(json.dumps(partition))})::VARCHAR"
        connection.execute(rf"""
            INSERT INTO lines
            SELECT if(is_valid, {line_sql if partition else "c0"}, c0), is_valid
            FROM (SELECT c0, json_valid(c0) AND regexp_matches(c0, '^\s*\{{') AS is_valid
                  FROM {_build_read_csv_sql(copy_path, 1, "\x01", "")}
                  WHERE regexp_matches(c0, '[^ \t]'))
        """)
    keys_sql = "SELECT DISTINCT unnest(json_keys(line)) FROM lines WHERE is_valid ORDER BY 1"
    names = [name for (name,) in connection.execute(keys_sql).fetchall()]
    if not names:
        raise InputError("The file holds no JSON objects, one per line.")
    columns = [f"cells[{index + 1}] AS c{index}" for index in range(len(names))]
    connection.execute(f"""
        INSERT INTO malformed
        SELECT line, 'the line is not a JSON object' FROM lines WHERE NOT is_valid;
        CREATE TABLE raw AS SELECT {", ".join(columns + ["line"] * (kind not in EVENT_KINDS))}
        FROM (SELECT line, json_extract_string(line, [{", ".join(map(format_json_pointer, names))}])
              AS cells FROM lines WHERE is_valid);
        DROP TABLE lines
    """)
    return RawRows(names, record_count, is_json=True)


def _copy_json_lines(text: TextIO, copy: TextIO, kind: str, may_be_document: bool) -> int:
    """Copy JSON Lines, or one document as JSON Lines, and return the number of records."""
    first_line, second_line = text.readline(), text.readline()
    is_json_lines = re.fullmatch(r"\s*\{.*\}\s*", first_line) and second_line.strip()
    if may_be_document and not is_json_lines:
        try:
            rows = json.loads(first_line + second_line + text.read())
        except (ValueError, RecursionError) as error:
            raise InputError(f"The file is not valid JSON: {error}.") from None
        if isinstance(rows, dict):
            lists = (rows.get(key) for key in (kind, "data", "items", "results"))
            rows = next((value for value in lists if isinstance(value, list)), rows)
        rows = rows if isinstance(rows, list) else [rows]
        copy.writelines(json.dumps(row) + "\n" for row in rows)
        return len(rows)
    record_count, chunk = 0, first_line + second_line
    while chunk:
        chunk = chunk.removesuffix("\n") + "\n"
        copy.write(chunk)
        record_count += chunk.count("\n") - len(_BLANK_LINE.findall("\n" + chunk))
        chunk = text.read(MAX_RECORD_CHARACTERS) + text.readline()
    return record_count


def _load_parquet(
    connection: duckdb.DuckDBPyConnection, parts: dict[Path, dict[str, str | None]], is_hive: bool
) -> RawRows:
    options = "hive_types_autocast = false" if is_hive else "hive_partitioning = false"
    files = f"[{', '.join(quote_literal(glob.escape(str(file))) for file in parts)}]"
    rows = f"read_parquet({files}, union_by_name = true, {options})"
    names = connection.sql(f"FROM {rows}").columns
    columns = ", ".join(f"c{index}" for index in range(len(names)))
    connection.execute(f"CREATE VIEW raw({columns}) AS FROM {rows}")
    count_sql = f"SELECT sum(num_rows) FROM parquet_file_metadata({files})"
    [(record_count,)] = connection.execute(count_sql).fetchall()
    return RawRows(names, record_count)
