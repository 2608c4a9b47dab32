"""Converts an input file to typed Parquet with one row per key, and accounts for every row."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from mlam.errors import InputError, SettingsError
from mlam.ingestion.accounting import RowCounts, classify_rows, require_valid_rows
from mlam.ingestion.columns import (
    COLUMN_ALIASES,
    EVENT_KINDS,
    build_missing_column_error,
    find_columns,
    is_director_column,
)
from mlam.ingestion.deduplication import build_distinct_query
from mlam.ingestion.inference import build_event_filter_sql, select_columns
from mlam.ingestion.sources import Source, open_source
from mlam.ingestion.sql import nullify_missing, quote_literal
from mlam.ingestion.values import (
    ColumnParser,
    build_column_parser,
    build_label_sql,
    register_functions,
)
from mlam.settings import Settings

_YEAR_IN_TITLE_SQL = r"try_cast(regexp_extract(title, '\(((18|19|20)\d\d)\)$', 1) AS INT)"
_IS_STORED_SQL = "coalesce({} IN (FROM catalog_ids), false)"


@dataclass(frozen=True)
class ParsedFile:
    """The valid rows of a file, in which a null means that the row does not state the value.

    Attributes:
        path: Parquet with `columns`. Unless the kind is in `EVENT_KINDS` it also has
            `cleared_columns`, the columns whose stored value the row removes; with a cast, it has
            `is_cast_partial`, which is true where the row names directors only.
        columns: The table columns that the file has.
        is_sparse: Whether rows may omit columns, as in JSON, so that a null is no empty cell.
    """

    path: Path
    columns: list[str]
    counts: RowCounts
    rejected: pa.Table
    notes: list[str]
    is_sparse: bool


def read_file(
    kind: str,
    path: str | Path,
    settings: Settings,
    temporary_directory: Path,
    catalog_ids: Collection[str] = (),
    forgotten_hashes: Collection[str] = (),
    allows_overlap: bool = False,
) -> ParsedFile:
    """Parse the file or directory `path` into a Parquet file under `temporary_directory`.

    Args:
        kind: The name of an input table.
        catalog_ids: The normalized ids of the stored movies.
        forgotten_hashes: The SHA-256 of each user id whose rows are skipped.
        allows_overlap: Whether two windows may share a key, as they may in a user's own table.
    """
    for name in settings.columns.keys() - COLUMN_ALIASES.keys():
        raise SettingsError(
            f"Unknown setting columns.{name}. The inputs are {', '.join(COLUMN_ALIASES)}."
        )
    mapping = settings.columns.get(kind, {})
    output_path = temporary_directory / f"{kind}-{uuid4().hex[:8]}.parquet"
    with _open_file(kind, path, settings, temporary_directory) as source:
        connection, notes = source.connection, []
        connection.register("catalog_ids", pa.table({"id": pa.array(catalog_ids, pa.string())}))
        if source.raw.preamble_line_count:
            notes.append(f"lines above the header: {source.raw.preamble_line_count}")
        sources = select_columns(kind, source, mapping, notes)
        skip_event_sql = "false"
        for name in sources.pop("event_type", [])[:1]:
            skip_event_sql = build_event_filter_sql(
                source, name, settings.ingest.event_types, notes
            )
        parsers = _build_parsers(kind, source, sources, settings.ingest.date_format, notes)
        outcomes = classify_rows(source, parsers, skip_event_sql, forgotten_hashes)
        require_valid_rows(connection, outcomes, settings.ingest.max_rejected)
        values = {column: f'"{column}"' for column in parsers if column != "row_index"}
        if "title" in values and "year" not in {*values, *mapping} and _has_dated_titles(source):
            values["year"] = _YEAR_IN_TITLE_SQL
            notes.append("year is taken from the title")
        query = build_distinct_query(kind, source, values, sources, allows_overlap)
        copy_sql = f"COPY ({query}) TO {quote_literal(output_path)}"
        [(stored_count,)] = connection.execute(copy_sql).fetchall()
        counts = RowCounts(
            read=source.raw.record_count - outcomes["blank"],
            stored=stored_count,
            rejected=outcomes["rejected"],
            repeated=outcomes["valid"] - stored_count,
            forgotten=outcomes["forgotten"],
            other_events=outcomes["other_event"],
        )
        rejected = connection.sql("FROM rejected ORDER BY reason, record").to_arrow_table()
    columns = [column for column in COLUMN_ALIASES[kind] if column in values]
    return ParsedFile(output_path, columns, counts, rejected, notes, source.raw.is_json)


def read_table(kind: str, rows: pa.Table, settings: Settings) -> tuple[pa.Table, pa.Table]:
    """Parse `rows` as a file of `kind` is parsed. Return the valid rows and the rejected ones."""
    with TemporaryDirectory() as directory:
        path = Path(directory, f"{kind}.parquet")
        pq.write_table(rows, path)
        try:
            parsed = read_file(kind, path, settings, Path(directory), allows_overlap=True)
        except InputError as error:
            message = str(error).removeprefix(f"{path}: ").replace("The file", "The table")
            raise InputError(message) from None
        return pq.read_table(parsed.path, columns=parsed.columns), parsed.rejected


def read_ids(path: str | Path, column: str, settings: Settings) -> list[str]:
    """Return the sorted distinct ids of `column`, `user_id` or `movie_id`. All must be valid."""
    kind = "users" if column == "user_id" else "movies"
    with _open_file(kind, path, settings, None) as source:
        mapping: dict[str, str | list[str]] = {name: [] for name in COLUMN_ALIASES[kind]}
        del mapping[column]
        if column not in source.names and column in settings.columns.get(kind, {}):
            mapping[column] = settings.columns[kind][column]
        if not (names := find_columns(kind, source.names, mapping).get(column)):
            raise build_missing_column_error(kind, column, source.names)
        parsers = {column: build_column_parser(source, column, names, None, [])}
        require_valid_rows(source.connection, classify_rows(source, parsers), max_rejected=None)
        query = f"SELECT DISTINCT {column} FROM valid ORDER BY 1"
        return source.connection.sql(query).to_arrow_table()[0].to_pylist()


@contextmanager
def _open_file(
    kind: str, path: str | Path, settings: Settings, temporary_directory: Path | None
) -> Iterator[Source]:
    """As `open_source`, with `path` at the start of every `InputError`."""
    try:
        with open_source(kind, Path(path).expanduser(), settings, temporary_directory) as source:
            yield source
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _build_parsers(
    kind: str,
    source: Source,
    sources: dict[str, list[str]],
    date_format: str | None,
    notes: list[str],
) -> dict[str, ColumnParser]:
    if kind not in EVENT_KINDS:
        register_functions(source.connection)
    parsers = {
        column: build_column_parser(source, column, sources[column], date_format, notes)
        for column in COLUMN_ALIASES[kind]
        if column in sources
    }
    if len(sources.get("movie_id", ())) > 1:
        # Release 0.1 stored keys such as "Title (2015-11-20)". Such a movie keeps its key.
        verbatim_id = build_label_sql(list(map(source.build_text_sql, sources["movie_id"])))
        sql = f"if({_IS_STORED_SQL.format(verbatim_id)}, {verbatim_id}, {parsers['movie_id'].sql})"
        parsers["movie_id"] = replace(parsers["movie_id"], sql=sql)
    if "title" in parsers:
        is_untitled = f"title IS NULL AND NOT {_IS_STORED_SQL.format('movie_id')}"
        parsers["title"].checks.append(
            (is_untitled, quote_literal(f"{sources['title'][0]} is empty"))
        )
    if {"available_from", "available_until"} <= parsers.keys():
        check = "available_until < available_from", "'the window ends before it starts'"
        parsers["available_until"].checks.append(check)
    if kind in EVENT_KINDS:
        return parsers
    cleared_names = (
        f"if({parser.clears_sql} OR {source.build_explicit_null_sql(sources[column][0])},"
        f" '{column}', NULL)"
        for column, parser in parsers.items()
        # Only an explicit false restores a withdrawn movie.
        if column not in ("title", "withdrawn")
    )
    cleared_sql = f"list_filter([{', '.join(cleared_names)}]::VARCHAR[], lambda x: x IS NOT NULL)"
    parsers["cleared_columns"] = ColumnParser(cleared_sql)
    if "cast" in parsers:
        actors = (source.build_text_sql(n) for n in sources["cast"] if not is_director_column(n))
        actor_sql = f"coalesce({', '.join([*map(nullify_missing, actors), 'NULL'])})"
        parsers["is_cast_partial"] = ColumnParser(f"coalesce({actor_sql}, '[]') = '[]'")
    return parsers | {"row_index": ColumnParser("row_number() OVER () - 1")}


def _has_dated_titles(source: Source) -> bool:
    """Whether nearly all titles end with a year. In a few, it may be part of the title."""
    query = f"SELECT count({_YEAR_IN_TITLE_SQL}) >= 0.95 * greatest(count(title), 1) FROM valid"
    return bool(source.connection.execute(query).fetchall()[0][0])
