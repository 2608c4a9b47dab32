"""Gives each row of a source exactly one outcome, and checks that none is missing."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from mlam.errors import InputError
from mlam.ingestion.sources import Source
from mlam.ingestion.sql import normalize_id_sql
from mlam.ingestion.values import ColumnParser


@dataclass(frozen=True)
class RowCounts:
    """`read` is the sum of the others. Blank rows and the header are not counted."""

    read: int
    stored: int
    rejected: int
    repeated: int
    forgotten: int  # skipped: rows of forgotten users
    other_events: int  # skipped: event types that are not watches

    @property
    def skipped(self) -> int:
        return self.forgotten + self.other_events

    def __post_init__(self) -> None:
        accounted_count = self.stored + self.rejected + self.repeated + self.skipped
        if accounted_count != self.read:
            raise InputError(
                f"The file has {self.read:,} rows, but {accounted_count:,} were parsed. "
                "Check its quotes and control characters."
            )


def classify_rows(
    source: Source,
    parsers: dict[str, ColumnParser],
    skip_event_sql: str = "false",
    forgotten_hashes: Collection[str] = (),
) -> Counter[str]:
    """Create the views `valid` and `rejected`, and return the row count of each outcome.

    Args:
        source: The rows to parse.
        parsers: One for each column of `valid`. Later ones may refer to earlier ones.
        skip_event_sql: A condition for rows that are skipped as `other_event`.
        forgotten_hashes: The SHA-256 of each user id whose rows are skipped as `forgotten`.
    """
    connection, is_forgotten_sql = source.connection, "false"
    if forgotten_hashes and "user_id" in parsers:
        connection.register("tombstones", pa.table({"hash": list(forgotten_hashes)}))
        connection.execute(f"""
            CREATE TABLE forgotten_ids AS
            FROM (SELECT DISTINCT {parsers["user_id"].sql} AS id FROM source)
            WHERE sha256(id) IN (FROM tombstones)
        """)
        is_forgotten_sql = "user_id IN (FROM forgotten_ids)"
    checks = [check for parser in parsers.values() for check in parser.checks]
    reason_sql = " ".join(f"WHEN {condition} THEN {reason}" for condition, reason in checks)
    values = ", ".join(f'{parser.sql} AS "{column}"' for column, parser in parsers.items())
    cells = ", ".join(f"c{index}::VARCHAR" for index in range(len(source.names)))
    connection.execute(rf"""
        CREATE TABLE parsed AS
        SELECT {", ".join(f'"{column}"' for column in parsers)}, reason, outcome,
            if(outcome = 'rejected', {source.build_record_sql()}, NULL) AS record
        FROM (
            SELECT *, CASE
                WHEN if(reason IS NULL, false, NOT regexp_matches(concat({cells}), '\S'))
                    THEN 'blank'
                WHEN {is_forgotten_sql} THEN 'forgotten'
                WHEN {skip_event_sql} THEN 'other_event'
                WHEN reason IS NOT NULL THEN 'rejected'
                ELSE 'valid' END AS outcome
            FROM (SELECT *, CASE {reason_sql} END AS reason FROM (SELECT *, {values} FROM source))
        );
        CREATE VIEW valid AS FROM parsed WHERE outcome = 'valid';
        CREATE TABLE rejected AS
        SELECT record, reason FROM parsed WHERE outcome = 'rejected' UNION ALL FROM malformed
    """)
    counts = Counter(
        dict(connection.sql("SELECT outcome, count(*) FROM parsed GROUP BY 1").fetchall())
    )
    if is_forgotten_sql != "false":
        # A malformed line has no reliable columns, so any cell may be the forgotten id.
        [(deleted_count,)] = connection.execute(rf"""
            DELETE FROM rejected WHERE record IN (
                SELECT record FROM (
                    SELECT record, unnest(regexp_split_to_array(record, '::|[,;|\t"]|: ')) AS cell
                    FROM malformed)
                WHERE sha256({normalize_id_sql("cell")}) IN (FROM tombstones))
        """).fetchall()
        counts["forgotten"] += deleted_count
    [(counts["rejected"],)] = connection.sql("SELECT count(*) FROM rejected").fetchall()
    return counts


def require_valid_rows(
    connection: duckdb.DuckDBPyConnection, counts: Counter[str], max_rejected: float | None
) -> None:
    """Raise `InputError` if the share of rejected rows exceeds `max_rejected`; None allows none."""
    row_count, rejected_count = counts.total() - counts["blank"], counts["rejected"]
    if not row_count:
        raise InputError("The file has no rows.")
    if rejected_count == row_count:
        raise InputError(f"The file has no valid rows. {_describe_reasons(connection)}")
    if rejected_count > (max_rejected or 0) * row_count:
        limit = (
            "" if max_rejected is None else f", more than ingest.max_rejected ({max_rejected:g})"
        )
        raise InputError(
            f"{rejected_count:,} of its {row_count:,} rows are invalid{limit}. "
            f"{_describe_reasons(connection)}"
        )


def _describe_reasons(connection: duckdb.DuckDBPyConnection) -> str:
    reasons = connection.execute("""
        SELECT reason, count(*), left(min(record), 160) FROM rejected
        GROUP BY reason ORDER BY 2 DESC, 1 LIMIT 3
    """).fetchall()
    summary = "; ".join(f"{reason} ({count:,})" for reason, count, _ in reasons)
    return f"Reasons: {summary}. For example: {reasons[0][2]}"
