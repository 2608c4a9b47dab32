"""Fragments of DuckDB SQL that the parsers share."""

from mlam.data.ids import ID_PATTERN

# These mean "no value" in numbers, times and stories. NA is a valid id, title or segment.
MISSING_MARKERS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "None",
    r"\N",
)
# Workbooks store a time of day, and a duration, as a time on their first day.
_WORKBOOK_DAY = r"(?:1899-12-3\d[ T])?"
CLOCK_PATTERN = rf"^{_WORKBOOK_DAY}(\d\d?:\d\d.*)$"
DURATION_PATTERN = rf"^{_WORKBOOK_DAY}(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$"


def quote_literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def nullify_missing(text_sql: str) -> str:
    """Return SQL for the trimmed `text_sql`, or NULL where it is one of `MISSING_MARKERS`."""
    markers = ", ".join(map(quote_literal, MISSING_MARKERS))
    return f"if(trim({text_sql}) IN ({markers}), NULL, trim({text_sql}))"


def normalize_id_sql(text_sql: str) -> str:
    """Return SQL for `normalize_ids`. Cheap tests keep most ids from the regular expression."""
    may_change = f"{text_sql} < '!' OR ends_with({text_sql}, '.0') OR ({text_sql})[-1] < '!'"
    return rf"if({may_change}, regexp_replace({text_sql}, '{ID_PATTERN}', '\1\2'), {text_sql})"
