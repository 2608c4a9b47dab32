"""Expiry of old runs."""

import datetime as dt

from mlam.storage.inputs import get_today
from mlam.storage.runs import read_runs
from mlam.storage.store import Store
from mlam.storage.table import Table
from mlam.storage.vacuum import vacuum_table


def expire_runs(store: Store) -> list[str]:
    """Delete dates older than `retention_days`, except each table's latest, and unused files.

    Returns:
        One line for each table that lost rows.
    """
    retention_days = store.settings.retention_days
    if retention_days is None:
        return []
    cutoff_date, lines = get_today() - dt.timedelta(days=retention_days), []
    for table in filter(Table.is_owned, list_tables(store)):
        run_dates = table.list_run_dates() if table.schema.partition else []
        if expired_dates := [date for date in run_dates[:-1] if date < cutoff_date]:
            table.delete({"run_date": expired_dates})
            lines.append(
                f"{table.name}: removed {len(expired_dates):,} expired date(s), "
                f"up to {expired_dates[-1]}"
            )
        vacuum_table(table, 24 * retention_days, expired_dates)
    return lines


def list_tables(store: Store) -> list[Table]:
    """Return every table that the home may have, including those that --output named."""
    names = [*store.list_names(), *dict.fromkeys(run["output"] for run in read_runs(store))]
    # Where two names share a location, the first gives the schema.
    return list({table.location: table for table in map(store.table, reversed(names))}.values())
