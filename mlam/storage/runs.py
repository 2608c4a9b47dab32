"""The `runs` table. It only reports: the output table's own commit decides what readers see."""

import datetime as dt
import json
import math
import os
import random
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import pyarrow as pa

from mlam.errors import ConflictError, MlamError
from mlam.progress import print_warning
from mlam.storage.exceptions import redact, translate_exception
from mlam.storage.inputs import get_day_end
from mlam.storage.schemas import load_schema
from mlam.storage.store import Store
from mlam.storage.table import Table

type Row = dict[str, Any]

_RETRY_COUNT = 5
_MAX_MESSAGE_LENGTH = 2000


class Run:
    """One row of `runs`, filled in as the run progresses and stored when it ends."""

    def __init__(self, store: Store, output: Table, run_date: dt.date) -> None:
        started_at = dt.datetime.now(dt.UTC)
        self.store = store
        self.run_id = f"{started_at:%Y%m%dT%H%M%S}-{uuid4().hex[:8]}"
        self.row: Row = {
            "run_id": self.run_id,
            "run_date": run_date,
            "output": output.name,
            "status": "running",
            "started_at": started_at,
            "driver": f"{socket.gethostname()}:{os.getpid()}",
        }

    def record(self, **values: Any) -> None:
        """Set columns of schemas/runs.yaml. A mapping is stored as JSON."""
        if unknown_names := values.keys() - load_schema("runs").columns.keys():
            raise KeyError(f"runs has no column {unknown_names}")
        for name, value in values.items():
            self.row[name] = json.dumps(value) if isinstance(value, Mapping) else value

    def record_newest(self, epoch_seconds: float) -> None:
        """Record the newest watch's time, NaN for none, and warn if the feed is stale."""
        if math.isnan(epoch_seconds):
            return
        newest_time = dt.datetime.fromtimestamp(epoch_seconds, dt.UTC)
        as_of = min(get_day_end(self.row["run_date"]), self.row["started_at"])
        age_days = max(0.0, (as_of - newest_time) / dt.timedelta(days=1))
        is_stale = age_days > self.store.settings.publish.stale_days
        self.record(newest_watch=newest_time, newest_watch_age_days=age_days, stale=is_stale)
        if is_stale:
            print_warning(
                f"The newest watch ({newest_time:%Y-%m-%d}) is {age_days:,.0f} days old. "
                "Is the feed stalled?"
            )


@contextmanager
def record_run(store: Store, output: Table, run_date: dt.date, **values: Any) -> Iterator[Run]:
    """Store a run as `running`, then as `complete` if its commit landed, or else as `failed`."""
    output.require_writable()
    run = Run(store, output, run_date)
    run.record(**values)
    save_run(store, run.row)
    try:
        yield run
        run.record(status="complete")
    except BaseException as error:
        message = redact(translate_exception(error) or repr(error))
        run.record(status="failed", message=message[:_MAX_MESSAGE_LENGTH])
        raise
    finally:
        # A full disk must neither hide the first failure nor make a published run look failed.
        try:
            version = _find_commit_version(output, run.run_id)
            if version is not None and run.row["status"] == "failed":
                run.record(status="complete", message=f"After publishing: {run.row['message']}")
            run.record(finished_at=dt.datetime.now(dt.UTC), output_version=version)
            save_run(store, run.row)
            _reconcile_orphaned_runs(store)
        except MlamError as error:
            print_warning(f"The runs table could not be updated. {error}")


def list_runs(store: Store) -> list[Row]:
    """Return every run, oldest first, with the inferred status of those whose driver died."""
    return [_infer_final_row(store, row) or row for row in read_runs(store)]


def find_last_published_run(
    store: Store, output: Table, until: dt.date | None = None
) -> Row | None:
    """Return the complete run of `output` with the latest date, up to `until` if given."""
    rows = [
        row
        for row in read_runs(store, output=output.name, status="complete")
        if row["users_served"] is not None and row["run_date"] <= (until or dt.date.max)
    ]
    return max(rows, key=lambda row: (row["run_date"], row["started_at"]), default=None)


def save_run(store: Store, row: Row) -> None:
    table = store.table("runs")
    rows = pa.Table.from_pylist([row], table.schema.arrow)
    for attempt in range(_RETRY_COUNT):
        # Concurrent runs write different rows, but Delta cannot always tell.
        with suppress(ConflictError):
            return table.replace(rows, {"run_id": row["run_id"]})
        time.sleep(random.uniform(0, 0.05 * 2**attempt))
    return table.replace(rows, {"run_id": row["run_id"]})


def read_runs(store: Store, **filters: str) -> list[Row]:
    """Return the stored rows that match `filters`, oldest first."""
    table = store.table("runs")
    return table.read(filters=filters).sort_by("started_at").to_pylist() if table.exists() else []


def _reconcile_orphaned_runs(store: Store) -> None:
    for row in read_runs(store, status="running"):
        if final_row := _infer_final_row(store, row):
            save_run(store, final_row)


def _infer_final_row(store: Store, row: Row) -> Row | None:
    """Return the row of a run whose driver died before storing its outcome, or else None."""
    if row["status"] != "running" or not _is_driver_dead(row["driver"]):
        return None
    version = _find_commit_version(store.table(row["output"]), row["run_id"])
    if version is None:
        return row | {"status": "killed", "message": "The driver died before publishing."}
    message = "The driver died after publishing, so its counts are missing."
    return row | {"status": "complete", "output_version": version, "message": message}


def _find_commit_version(output: Table, run_id: str) -> int | None:
    versions = (commit.version for commit in output.iter_commits() if commit.run_id == run_id)
    return next(versions, None)


def _is_driver_dead(driver: str) -> bool:
    """Return whether `host:pid` is known to have exited. Another host's process is not."""
    host, _, pid = driver.rpartition(":")
    if host != socket.gethostname() or os.name != "posix":
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
