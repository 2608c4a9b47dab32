"""`mlam sql`: the result of a statement, for a terminal or a spreadsheet."""

import csv
import re
import sys

lazy from pyspark.sql import functions as F

from mlam.commands.output import print_rows
from mlam.progress import console
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.sql import run_query
from mlam.storage.store import Store

MAX_PRINTED_ROWS = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(E-?\d+)?")


@translate_exceptions()
def print_query(store: Store, statement: str, *, as_csv: bool = False) -> None:
    result = run_query(store, statement, use_snapshots=True)
    column_names = result.columns
    if not column_names:
        return
    # Spark formats times in UTC and floats at their own precision. Python would do neither.
    result = result.toDF(*(f"c{index}" for index in range(len(column_names))))
    result = result.select(
        *(
            F.to_json(name) if "<" in spark_type else result[name].cast("string")
            for name, spark_type in result.dtypes
        )
    )
    if as_csv:
        writer = csv.writer(sys.stdout)
        writer.writerow(map(escape_formula, column_names))
        writer.writerows(map(escape_formula, row) for row in result.toLocalIterator())
        return
    rows = result.take(MAX_PRINTED_ROWS + 1)
    print_rows(column_names, rows[:MAX_PRINTED_ROWS])
    if len(rows) > MAX_PRINTED_ROWS:
        console.print(f"These are the first {MAX_PRINTED_ROWS:,} rows. --csv prints them all.")


def escape_formula(text: str | None) -> str | None:
    """Prefix a quote to text that a spreadsheet would run as a formula."""
    if text and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text
