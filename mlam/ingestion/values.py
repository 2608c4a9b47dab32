"""SQL that converts source cells to typed values, with a reason for each cell that it cannot."""

from dataclasses import dataclass, field

import duckdb
from duckdb.func import FunctionNullHandling

from mlam.data.catalog import MAX_CAST, MAX_STORY_CHARACTERS
from mlam.ingestion.certificates import parse_age
from mlam.ingestion.inference import describe_unknown_certificates
from mlam.ingestion.lists import join_paragraphs, split_genres, split_people
from mlam.ingestion.sources import Source
from mlam.ingestion.sql import (
    CLOCK_PATTERN,
    DURATION_PATTERN,
    normalize_id_sql,
    nullify_missing,
    quote_literal,
)
from mlam.ingestion.timestamps import EXPECTED_TIME, VALID_RANGE_SQL, build_timestamp_sql

ALL_SEGMENTS = "*"
_NULL_LABELS_SQL = r"('', 'NULL', 'null', '\N', '#N/A', 'NaN')"
_TEXT, _INTEGER = duckdb.sqltype("VARCHAR"), duckdb.sqltype("INTEGER")


@dataclass(frozen=True)
class ColumnParser:
    """SQL over the relation `source`. Conditions may refer to a value by its quoted column name."""

    sql: str
    checks: list[tuple[str, str]] = field(default_factory=list)  # (is invalid, reason)
    clears_sql: str = "false"  # whether the cell removes the stored value


def register_functions(connection: duckdb.DuckDBPyConnection) -> None:
    texts = duckdb.list_type(_TEXT)
    connection.create_function("split_cast", split_people, [texts], texts)
    connection.create_function("split_genres", split_genres, [texts], texts)
    connection.create_function("join_paragraphs", join_paragraphs, [_TEXT], _TEXT)
    connection.create_function(
        "parse_age", parse_age, [_TEXT], _INTEGER, null_handling=FunctionNullHandling.SPECIAL
    )


def build_column_parser(
    source: Source, column: str, names: list[str], date_format: str | None, notes: list[str]
) -> ColumnParser:
    """Return the parser of the input column `column` from the source columns `names`."""
    value, texts = f'"{column}"', [source.build_text_sql(name) for name in names]
    text = f"coalesce({', '.join(map(nullify_missing, texts))})"
    is_invalid = f"{value} IS NULL"
    match column:
        case "user_id" | "movie_id":
            return _build_id_parser(value, names[0], texts)
        case "title":
            return ColumnParser(build_label_sql([f"nfc_normalize(trim({text}))" for text in texts]))
        case "segment":
            label = build_label_sql([f"trim({text})" for text in texts])
            sql = f"if({label} IN {_NULL_LABELS_SQL}, NULL, nullif({label}, '{ALL_SEGMENTS}'))"
            return ColumnParser(sql, clears_sql=f"{label} = '{ALL_SEGMENTS}'")
        case "story":
            parts = (
                f"if(starts_with({part}, '['), nullif(join_paragraphs({part}), ''), {part})"
                for part in map(nullify_missing, texts)
            )
            reason = f"'the story is longer than {MAX_STORY_CHARACTERS:,} characters'"
            sql = f"nullif(nfc_normalize(concat_ws(chr(10), {', '.join(parts)})), '')"
            return ColumnParser(sql, [(f"length({value}) > {MAX_STORY_CHARACTERS}", reason)])
        case "cast" | "genres":
            if column == "genres":
                texts = [_resolve_indicator(source, name) for name in names]
            check = f"len({value}) > {MAX_CAST}", f"'{column} has more than {MAX_CAST} names'"
            return ColumnParser(f"split_{column}([{', '.join(texts)}])", [check])
        case "age_rating":
            notes += describe_unknown_certificates(source, names[0])
            # An unknown certificate makes the movie unrated, which no age limit admits.
            return ColumnParser(
                f"parse_age({text})", clears_sql=f"{text} IS NOT NULL AND {is_invalid}"
            )
        case "age_limit":
            sql, expected = (
                f"if({text} IS NULL, NULL, parse_age({text}))",
                "an age or a certificate",
            )
        case "rating" | "weight" | "reach":
            cell, cell_type = source.get_cell(names[0]) if len(names) == 1 else (text, "VARCHAR")
            sql = _build_number_sql(source, column, cell, cell_type)
            condition, expected = {
                "rating": (f"isinf({value})", "a number"),
                "weight": (f"isinf({value}) OR {value} < 0", "a number from 0 up"),
                "reach": (f"{value} NOT BETWEEN 0 AND 1", "a share from 0 to 1"),
            }[column]
            is_invalid += f" OR {condition}"
        case "year":
            sql, expected = _build_year_sql(text), "a year"
        case "withdrawn":
            sql, expected = _build_boolean_sql(text), "true or false"
        case _:
            text = _join_date_and_clock(list(map(nullify_missing, texts)))
            cell, cell_type = source.get_cell(names[0])
            if len(names) > 1 or not cell_type.startswith(("TIMESTAMP", "DATE")):
                cell = build_timestamp_sql(source.connection, names[0], text, date_format, notes)
            sql, expected = _convert_time(column, f"({cell})"), EXPECTED_TIME
            is_invalid += f" OR {value} NOT {VALID_RANGE_SQL}"
    reason = f"{quote_literal(names[0] + ' ')} || to_json(left({text}, 60)) || ' is not {expected}'"
    # The cheap test comes first, so that valid cells are never converted to text.
    checks = [(f"if({is_invalid}, {text} IS NOT NULL, false)", reason)]
    if column == "shown_at":
        checks.append((f"{value} IS NULL", quote_literal(f"{names[0]} is empty")))
    return ColumnParser(sql, checks)


def build_label_sql(texts: list[str]) -> str:
    """Return SQL that joins several cells as "The Godfather (1972)"; NULL if the first is empty."""
    suffixes = "".join(f", ' (' || nullif(trim({text}), '') || ')'" for text in texts[1:])
    return f"if(trim({texts[0]}) <> '', concat({texts[0]}{suffixes}), NULL)"


def _build_id_parser(value: str, name: str, texts: list[str]) -> ColumnParser:
    sql = normalize_id_sql(texts[0])
    if len(texts) > 1:
        # A release date contributes its year alone.
        year_pattern = r"^(?:\d\d?[-/. ]\w+[-/. ]|\w+ \d\d?,? )?(\d{4})(?:\.0|[-/]\d\d?[-/]\d.*)?$"
        years = (rf"regexp_replace(trim({text}), '{year_pattern}', '\1')" for text in texts[1:])
        sql = build_label_sql([f"trim({texts[0]})", *years])
    rounded = rf"if(contains({value}, '+'), regexp_matches({value}, '^[\d.]+[Ee]\+\d+$'), false)"
    stray_quote = (
        rf"""if(contains({value}, '"'), regexp_matches({value}, '^"[^"]*$|^[^"]*"$'), false)"""
    )
    checks = [
        (f"{value} IS NULL OR {value} IN {_NULL_LABELS_SQL}", f"{name} is empty"),
        (f"{value} = {quote_literal(name)}", "the line repeats the header"),
        (rounded, f"{name} was rounded to scientific notation"),
        *[(stray_quote, f"{name} has a stray quote")] * (len(texts) == 1),
    ]
    return ColumnParser(sql, [(condition, quote_literal(reason)) for condition, reason in checks])


def _resolve_indicator(source: Source, name: str) -> str:
    """Return SQL for a genre cell: the column's name where a column of 0 and 1 holds 1."""
    text = nullify_missing(source.build_text_sql(name))
    is_flag = f"try_cast({text} AS DOUBLE) IN (0, 1) OR try_cast({text} AS BOOLEAN) IS NOT NULL"
    query = f"SELECT bool_and(coalesce({is_flag}, false)) FROM source WHERE {text} IS NOT NULL"
    if source.connection.execute(query).fetchall()[0][0]:
        return f"if({_build_boolean_sql(text)}, to_json([{quote_literal(name)}])::VARCHAR, NULL)"
    return text


def _build_boolean_sql(text: str) -> str:
    return f"coalesce(try_cast({text} AS DOUBLE) <> 0, try_cast({text} AS BOOLEAN))"


def _build_year_sql(text: str) -> str:
    number = f"try_cast({text} AS DOUBLE)"
    embedded_year = rf"regexp_extract({text}, '\b((18|19|20|21)\d\d)\b', 1)"
    return f"if({number} BETWEEN 1800 AND 2199, {number}::INT, try_cast({embedded_year} AS INT))"


def _build_number_sql(source: Source, column: str, cell: str, cell_type: str) -> str:
    """Commas are read where only one reading is possible: 4,5 and 1,250.5, but not 1,250."""
    plain_number = f"nullif(try_cast({cell} AS FLOAT), 'nan')"
    if cell_type != "VARCHAR" and not cell_type.startswith(("TIME", "INTERVAL")):
        return plain_number
    text = f"trim({cell}::VARCHAR)"
    digits = rf"regexp_replace({text}, '[\pZ''’](\d{{3}})', '\1', 'g')"
    decimal_comma = r"'-?(\d+,(\d\d?|\d{4,})|\d{1,3}(\.\d{3})+,\d+|0,\d+)'"
    grouping_comma = r"'-?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})'"
    has_decimal_comma = f"regexp_full_match({digits}, {decimal_comma})"
    condition = f"if(contains({cell}::VARCHAR, ','), {has_decimal_comma}, false)"
    if source.connection.execute(f"SELECT 1 FROM source WHERE {condition} LIMIT 1").fetchall():
        # Among decimal commas, 1.250 may mean 1250.
        is_ambiguous = rf"regexp_full_match({text}, '-?[1-9]\d{{0,2}}\.\d{{3}}')"
        plain_number = f"if({is_ambiguous}, NULL, {plain_number})"
    hours, minutes, seconds = (
        f"try_cast(regexp_extract({text}, '{DURATION_PATTERN}', {group}) AS DOUBLE)"
        for group in (1, 2, 3)
    )
    with_unit = {
        "weight": f"60 * {hours} + {minutes} + {seconds} / 60",
        "reach": rf"try_cast(regexp_extract({text}, '^([\d.]+) ?%$', 1) AS DOUBLE) / 100",
    }.get(column, "NULL")
    return rf"""coalesce({plain_number}, CASE
        WHEN {has_decimal_comma}
            THEN try_cast(translate({digits}, ',.', '.') AS FLOAT)
        WHEN regexp_full_match({digits}, {grouping_comma})
            OR regexp_full_match({text}, '-?\d{{1,3}}([\pZ''’]\d{{3}})+(\.\d+)?')
            THEN try_cast(replace({digits}, ',', '') AS FLOAT)
        ELSE ({with_unit})::FLOAT END)"""


def _join_date_and_clock(texts: list[str]) -> str:
    """Return SQL for the first present cell, with the time of day from a later one appended."""
    if len(texts) == 1:
        return texts[0]
    clocks = (f"nullif(regexp_extract({text}, '{CLOCK_PATTERN}', 1), '')" for text in texts[1:])
    date = rf"regexp_replace({texts[0]}, '[ T]00:00:00(\+00)?$', '')"
    return f"coalesce({date} || ' ' || coalesce({', '.join(clocks)}), {', '.join(texts)})"


def _convert_time(column: str, time_sql: str) -> str:
    """A window holds the whole UTC days inside the stated times, so it never opens wider."""
    timestamp = f"{time_sql}::TIMESTAMP"
    if column == "available_from":
        return f"({timestamp} - INTERVAL 1 MICROSECOND)::DATE + 1"
    if column == "available_until":
        # A time of 00:00 is a plain date, and 23:59 completes its day.
        last_day = f"({timestamp} + INTERVAL 1 MINUTE)::DATE - 1"
        return f"if({timestamp} = {timestamp}::DATE, {timestamp}::DATE, {last_day})"
    return f"{time_sql}::TIMESTAMPTZ"
