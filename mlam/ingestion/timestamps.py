"""The one rule for times, in files, tables and requests. A time without a zone is UTC."""

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from mlam.errors import InputError, SettingsError
from mlam.ingestion.sql import nullify_missing, quote_literal
from mlam.scratch import connect_database

TIMESTAMP = pa.timestamp("us", "UTC")
VALID_RANGE_SQL = "BETWEEN '1850-01-01' AND '9999-12-31 23:59:59.999999'"
EXPECTED_TIME = "a time (ingest.date_format takes a pattern for unusual ones)"

_OTHER_DAY_FORMATS = ["%Y%m%d", "%d-%b-%y", "%d %b %y"] + [
    day.replace("%b", month)
    for day in ("%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%b %d %Y")
    for month in ("%b", "%B")
]
_CLOCK_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_YEAR_LAST_PATTERN = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"


def parse_timestamps(
    values: pa.Array | pa.ChunkedArray,
    date_format: str | None = None,
    name: str = "time",
    *,
    strict: bool = True,
) -> pa.ChunkedArray:
    """Return a column of text, epoch numbers, dates or timestamps as UTC timestamps.

    Args:
        values: Nulls and markers such as `NULL` give null.
        date_format: A strptime pattern to try first, as in `ingest.date_format`.
        name: The column's name, for error messages.
        strict: Whether an unreadable value raises `InputError`. Otherwise it gives null.
    """
    values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return values.cast(TIMESTAMP, safe=False)
    if pa.types.is_integer(values.type) and not date_format and values.null_count < len(values):
        # The usual epochs, by the ranges of `_build_epoch_sql`, need no query for each batch.
        low, high = pc.min_max(values).as_py().values()
        for unit, scale in ("s", 1), ("ms", 1000):
            if 1e8 * scale <= low and high <= 1e10 * scale:
                return values.cast(pa.int64()).cast(pa.timestamp(unit, "UTC")).cast(TIMESTAMP)
    with connect_database() as connection:
        # DuckDB can reorder Arrow's chunks, even with preserve_insertion_order.
        connection.register(
            "source", pa.table({"c0": values, "position": pa.arange(0, len(values))})
        )
        text_sql = nullify_missing(r"regexp_replace(c0::VARCHAR, '^(\d+)\.0$', '\1')")
        time_sql = build_timestamp_sql(connection, name, text_sql, date_format, [])
        result = connection.sql(f"""
            SELECT if(parsed {VALID_RANGE_SQL}, parsed, NULL) AS time, if(time IS NULL, text, NULL)
            FROM (SELECT {time_sql} AS parsed, {text_sql} AS text, position FROM source)
            ORDER BY position
        """).to_arrow_table()
    if strict and len(invalid_texts := result[1].drop_null()):
        raise InputError(f"{name} {invalid_texts[0].as_py()!r} is not {EXPECTED_TIME}.")
    return result[0].cast(TIMESTAMP)


def build_timestamp_sql(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    text_sql: str,
    date_format: str | None,
    notes: list[str],
) -> str:
    """Return SQL for a TIMESTAMP, which is NULL where the text holds no time.

    Args:
        connection: Holds the relation `source`.
        name: The column's name, for messages.
        text_sql: The column of `source`, as trimmed text.
        date_format: A strptime pattern to try first.
        notes: Receives the inferred order of day and month.
    """
    number_sql = f"try_cast({text_sql} AS DOUBLE)"
    default_sql = rf"""CASE
        WHEN {number_sql} IS NOT NULL THEN {_build_epoch_sql(number_sql, text_sql)}
        WHEN regexp_matches({text_sql}, '^\d{{4}}[-/]\d\d?[-/]\d\d?([T ][\d:.]+)?$')
            THEN try_cast({text_sql} AS TIMESTAMP)
        WHEN regexp_matches({text_sql}, '^\d{{4}}[-/].*[AaPp][Mm]$')
            THEN {_build_strptime_sql(text_sql, ["%Y-%m-%d", "%Y/%m/%d"])}
        WHEN regexp_matches({text_sql}, '^\d{{4}}[-/]')
            THEN try_cast(regexp_replace({text_sql}, ' ([+-])', '\1') AS TIMESTAMPTZ)::TIMESTAMP
        ELSE {_build_strptime_sql(text_sql, _OTHER_DAY_FORMATS)} END"""
    if date_format:
        try:
            connection.execute(f"SELECT try_strptime('', {quote_literal(date_format)})")
        except duckdb.Error:
            raise SettingsError(
                f"Setting ingest.date_format: {date_format} is not a pattern such as %d/%m/%Y."
            ) from None
        clock_formats = [""] if "%M" in date_format else _CLOCK_FORMATS
        explicit_sql = _build_strptime_sql(text_sql, [date_format], clock_formats)
        return f"coalesce({explicit_sql}, {default_sql})"
    if order := _infer_day_month_order(connection, name, text_sql, notes):
        slashed_sql = rf"regexp_replace({text_sql}, '{_YEAR_LAST_PATTERN}', '\1/\2/\3')"
        year_last_sql = _build_strptime_sql(slashed_sql, [f"{order}/%y", f"{order}/%Y"])
        return f"coalesce({year_last_sql}, {default_sql})"
    return default_sql


def _build_strptime_sql(
    text_sql: str, day_formats: list[str], clock_formats: list[str] = _CLOCK_FORMATS
) -> str:
    formats = (quote_literal(day + clock) for day in day_formats for clock in clock_formats)
    return f"try_strptime({text_sql}, [{', '.join(formats)}])::TIMESTAMP"


def _build_epoch_sql(number: str, text: str) -> str:
    """The magnitude gives the unit: no two of these ranges share a plausible time."""
    return f"""CASE
        WHEN {number} BETWEEN 1e8 AND 1e10 THEN make_timestamp(({number} * 1e6)::BIGINT)
        WHEN {number} BETWEEN 1e11 AND 1e13 THEN make_timestamp(({number} * 1e3)::BIGINT)
        WHEN {number} BETWEEN 1e14 AND 1e16 THEN make_timestamp({number}::BIGINT)
        WHEN {number} BETWEEN 1e17 AND 9e18 THEN make_timestamp(try_cast({text} AS BIGINT) // 1000)
        WHEN {number} BETWEEN 19000101 AND 99991231 THEN try_strptime({text}, '%Y%m%d')
        WHEN {number} BETWEEN 19000101e6 AND 22000101e6 THEN try_strptime({text}, '%Y%m%d%H%M%S')
        WHEN {number} BETWEEN 2e4 AND 8e4
            THEN TIMESTAMP '1899-12-30' + to_seconds(round({number} * 86400))
        END"""


def _infer_day_month_order(
    connection: duckdb.DuckDBPyConnection, name: str, text_sql: str, notes: list[str]
) -> str | None:
    """Return `%d/%m` or `%m/%d` for dates like 01/02/2024, from the rows with a day above 12."""
    [(any_date, day_first_date, month_first_date, ambiguous_date)] = connection.execute(f"""
        SELECT min(text), min(text) FILTER (a > 12 AND b <= 12),
               min(text) FILTER (b > 12 AND a <= 12), min(text) FILTER (a <> b)
        FROM (SELECT {text_sql} AS text, regexp_extract(text, '{_YEAR_LAST_PATTERN}', 1)::INT AS a,
                     regexp_extract(text, '{_YEAR_LAST_PATTERN}', 2)::INT AS b
              FROM source WHERE regexp_matches({text_sql}, '{_YEAR_LAST_PATTERN}'))
    """).fetchall()
    if not any_date:
        return None
    advice = "Set the order with --set ingest.date_format=%d/%m/%Y or %m/%d/%Y, as in the data."
    if day_first_date and month_first_date:
        raise InputError(
            f"Column {name} has both {day_first_date} and {month_first_date}. {advice}"
        )
    if example := day_first_date or month_first_date:
        notes.append(
            f"{name} starts with the {'day' if day_first_date else 'month'}, as in {example}"
        )
    elif ambiguous_date:
        raise InputError(
            f"In column {name}, {ambiguous_date} could start with the day or month. {advice}"
        )
    return "%m/%d" if month_first_date else "%d/%m"
