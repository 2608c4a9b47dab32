"""Deletion of a table's unused data files and old log entries, and of nothing else.

Delta's own VACUUM deletes every file that the log does not list, a user's report included.
"""

import datetime as dt
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa

from mlam.storage.exceptions import translate_exceptions
from mlam.storage.local import LocalTable
from mlam.storage.session import override_conf
from mlam.storage.table import STATISTICS_PROPERTY, Table

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# The directories are a date's partition or a random prefix. The second form of name is from
# release 0.1, and delta-rs appends #N to a file that it is still writing.
_DATA_FILE = re.compile(
    rf"""(_change_data/)? (run_date=\d{{4}}-\d\d-\d\d/ | [A-Za-z0-9]{{2}}/)?
    ( (part|cdc)-\d{{5,}}-{_UUID}[-.]c\d{{3,}}(\.\w+)?\.parquet (\#\d+)?
    | part-[0-9a-f]{{32}}-[0-9a-f]{{12}}\.parquet
    | deletion_vector_{_UUID}\.bin )""",
    re.VERBOSE,
)
_LOG_FILE = re.compile(r"(\d{20})\.(json|crc|checkpoint\.[\w.-]+|\d{20}\.compacted\.json)")
_RETENTION_CHECK = "spark.databricks.delta.retentionDurationCheck.enabled"
_CHECKPOINT_INTERVAL = "delta.checkpointInterval"


class StoredFile(NamedTuple):
    path: str  # relative to the table's directory
    modified_at: float  # seconds since 1970


@translate_exceptions()
def vacuum_table(table: Table, retention_hours: int, expired_dates: Sequence[dt.date] = ()) -> None:
    """Delete the data files that have been unused for `retention_hours`, uncommitted ones too.

    Args:
        expired_dates: Dates just deleted. A local table's files for these go at once.
    """
    table.require_writable()
    files = _list_data_files(table)
    if isinstance(table, LocalTable):
        _vacuum_local_table(table, files, retention_hours)
        prefixes = tuple(f"run_date={date}/" for date in expired_dates)
        if expired_files := [file for file in files if file.path.startswith(prefixes)]:
            with table.lock():
                _vacuum_local_table(table, expired_files, 0)
    elif files:
        _vacuum_with_inventory(table, files, retention_hours)


@translate_exceptions()
def truncate_log(table: Table) -> None:
    """Write a checkpoint and delete the log entries before it, which ends time travel."""
    with table.lock():
        interval = table.get_properties().get(_CHECKPOINT_INTERVAL)
        alter = f"ALTER TABLE {table.sql_name}"
        statistics = f", '{STATISTICS_PROPERTY}' = '0'" if table.schema.has_user_ids else ""
        table.run_sql(f"{alter} SET TBLPROPERTIES ('{_CHECKPOINT_INTERVAL}' = '1'{statistics})")
        checkpoint_version = table.get_version()
        table.run_sql(
            f"{alter} SET TBLPROPERTIES ('{_CHECKPOINT_INTERVAL}' = '{interval}')"
            if interval
            else f"{alter} UNSET TBLPROPERTIES ('{_CHECKPOINT_INTERVAL}')"
        )
        file_system, root = _open_file_system(table)
        paths = [status.getPath() for status in file_system.listStatus(root.suffix("/_delta_log"))]
        paths_by_name = {path.getName(): path for path in paths}
        # Delta only logs a failure to write a checkpoint, and the table cannot be read without one.
        if not any(
            name.startswith(f"{checkpoint_version:020}.checkpoint") for name in paths_by_name
        ):
            raise OSError(f"Delta wrote no checkpoint of {table}, so its log was not truncated.")
        for name, path in sorted(paths_by_name.items()):
            if (match := _LOG_FILE.fullmatch(name)) and int(match[1]) < checkpoint_version:
                file_system.delete(path, False)


def _vacuum_local_table(table: LocalTable, files: list[StoredFile], retention_hours: int) -> None:
    dry_run = table.open().vacuum(retention_hours, enforce_retention_duration=False, full=True)
    unused_paths = set(map(unquote, dry_run))
    cutoff_time = time.time() - 3600 * retention_hours
    for file in files:
        # delta-rs does not list its own unfinished files.
        if file.path in unused_paths or ("#" in file.path and file.modified_at <= cutoff_time):
            path = table.path / file.path
            path.unlink(missing_ok=True)
            path.with_name(f".{path.name}.crc").unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()  # succeeds only for an empty directory


def _vacuum_with_inventory(table: Table, files: list[StoredFile], retention_hours: int) -> None:
    spark, view_name = table.store.spark, f"mlam_{uuid4().hex}"
    # Delta ignores a path that does not start with the table's qualified location.
    root = _open_file_system(table)[1].toString()
    inventory = {
        "path": [f"{root}/{file.path}" for file in files],
        "length": [0] * len(files),
        "isDir": [False] * len(files),
        "modificationTime": [int(file.modified_at * 1000) for file in files],
    }
    spark.createDataFrame(pa.table(inventory)).createOrReplaceTempView(view_name)
    try:
        with table.lock(), override_conf(spark, {_RETENTION_CHECK: "false"}):
            table.run_sql(
                f"VACUUM {table.sql_name} USING INVENTORY (SELECT * FROM {view_name}) "
                f"RETAIN {retention_hours} HOURS"
            )
    finally:
        spark.catalog.dropTempView(view_name)


def _list_data_files(table: Table) -> list[StoredFile]:
    """Return the files that Delta writers name and place as they do this table's."""
    files = list(_iter_local_files(table.path) if table.path else _iter_hadoop_files(table))
    # Spark gives the parts of an export the same names, and marks their directory.
    export_directories = {
        PurePosixPath(file.path).parent for file in files if file.path.endswith("/_SUCCESS")
    }
    return [
        file
        for file in files
        if _DATA_FILE.fullmatch(file.path)
        and PurePosixPath(file.path).parent not in export_directories
    ]


def _iter_local_files(root: Path) -> Iterator[StoredFile]:
    for directory, subdirectories, names in root.walk():
        if directory != root and "_delta_log" in subdirectories:
            subdirectories.clear()  # another table
            continue
        for path in map(directory.joinpath, names):
            with suppress(FileNotFoundError):
                yield StoredFile(path.relative_to(root).as_posix(), path.stat().st_mtime)


def _iter_hadoop_files(table: Table) -> Iterator[StoredFile]:
    file_system, root = _open_file_system(table)
    prefix, statuses = f"{root.toString()}/", file_system.listFiles(root, True)
    while statuses.hasNext():
        status = statuses.next()
        path = status.getPath().toString().removeprefix(prefix)
        yield StoredFile(path, status.getModificationTime() / 1000)


def _open_file_system(table: Table) -> tuple[Any, Any]:
    """Return the table's Hadoop FileSystem and Path, for which PySpark has no wrapper."""
    spark: Any = table.store.spark
    location = table.run_sql(f"DESCRIBE DETAIL {table.sql_name}")[0]["location"]
    root = spark._jvm.org.apache.hadoop.fs.Path(location)
    file_system = root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    return file_system, file_system.makeQualified(root)
