"""DuckDB databases for parsing and for work that may not fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

_CONFIG = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "memory_limit": "2GB",
    "preserve_insertion_order": "false",
}


def connect_database(spill_directory: Path | str = "") -> duckdb.DuckDBPyConnection:
    """Return an in-memory database in UTC. Data past its memory limit needs `spill_directory`."""
    connection = duckdb.connect(config={**_CONFIG, "temp_directory": str(spill_directory)})
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


@contextmanager
def open_scratch_database(parent: Path | None) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """Yield a database and its temporary directory under `parent`. Both are deleted on exit."""
    with TemporaryDirectory(dir=parent) as directory, connect_database(directory) as connection:
        yield connection, Path(directory)
