"""Finds the published runs to evaluate, and the period in which each was current."""

import datetime as dt
from functools import partial

import numpy as np
import pyarrow as pa

from mlam.data.interactions import SECONDS_PER_DAY
from mlam.evaluation.published import ROW_COLUMNS, PublishedRun
from mlam.storage.inputs import get_day_end
from mlam.storage.runs import Row, read_runs
from mlam.storage.table import Table
from mlam.training.splits import HORIZON_DAYS

MAX_RUNS = 30


def find_published_runs(table: Table, newest_time: float) -> dict[dt.date, PublishedRun]:
    """Return the last `MAX_RUNS` runs of `table` that started before `newest_time`.

    Only the latest experiment among them is kept, since another may reuse its arms' names.
    """
    version = table.get_version()
    log = {
        row["run_date"]: row for row in read_runs(table.store, output=table.name, status="complete")
    }
    dates = table.list_run_dates(version)
    start_times = [_get_start_time(date, log.get(date)) for date in dates]

    def read_rows(run_date: dt.date, user_ids: pa.Array) -> pa.Table:
        filters = {"run_date": run_date, "user_id": user_ids.to_pylist()}
        return table.read(version, ROW_COLUMNS, filters)

    runs = {}
    for date, start, next_start in zip(
        dates, start_times, [*start_times[1:], np.inf], strict=False
    ):
        if start <= newest_time:
            end = min(next_start, start + HORIZON_DAYS * SECONDS_PER_DAY)
            runs[date] = PublishedRun(start, end, partial(read_rows, date))
    experiments = {date: log.get(date, {}).get("experiment") for date in list(runs)[-MAX_RUNS:]}
    latest = next(filter(None, reversed(experiments.values())), None)
    return {date: runs[date] for date, name in experiments.items() if name in (None, latest)}


def _get_start_time(run_date: dt.date, run: Row | None) -> float:
    """Return a time after every watch that the run could read: for a backfill, the date's end."""
    day_end = get_day_end(run_date).timestamp()
    if run is None:
        return day_end
    # A watch may be dated later on the run date than the run itself.
    times = filter(None, [run["started_at"], run["newest_watch"]])
    return min(day_end, max(times).timestamp() + 1)
