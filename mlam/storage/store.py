"""The tables of one home, by name, and the Spark session behind them."""

import re
from concurrent.futures import Future
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import unquote, urlparse

lazy from pyspark.sql import SparkSession

from mlam.errors import SettingsError
from mlam.settings import Settings
from mlam.storage import views
from mlam.storage.exceptions import redact
from mlam.storage.local import LocalTable
from mlam.storage.schemas import KINDS, SHELVES, load_schema
from mlam.storage.session import start_in_background, start_spark
from mlam.storage.table import Table

_SMALL_WATCH_COUNT, _SMALL_USER_COUNT, _SMALL_BYTE_COUNT = 3_000_000, 20_000, 40_000_000
_PLAIN_NAME = re.compile(r"\w[\w-]*")
_URI_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/")
# `runs` stores an output directory inside the home with this prefix, so that it moves with it.
_HOME_PREFIX = "$MLAM_HOME/"


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._spark_future: Future[SparkSession] | None = None
        for name in settings.tables.keys() - set(KINDS):
            # Other names are allowed, for --output, so only a near match counts as a typo.
            for kind in get_close_matches(name, KINDS, n=1, cutoff=0.8):
                if abs(len(kind) - len(name)) <= 1:
                    raise SettingsError(f"Unknown table {name}. Did you mean tables.{kind}?")
        views.relocate_init_sql(settings)

    @cached_property
    def spark(self) -> SparkSession:
        return self._spark_future.result() if self._spark_future else self._start_spark()

    def warm_up(self, *, is_scoring: bool = False) -> None:
        """Start Spark in the background. The next use of `spark` raises any failure."""
        start = partial(self._start_spark, is_scoring)
        self._spark_future = self._spark_future or start_in_background(start)

    def table(self, name: str) -> Table:
        """Return a table of schemas/ by name. Any other name has the schema of recommendations."""
        schema, home = load_schema(name if name in KINDS else "recommendations"), self.settings.home
        if name.startswith(_HOME_PREFIX):
            location = str(home / name.removeprefix(_HOME_PREFIX))
        else:
            location = str(home / "tables" / name) if _PLAIN_NAME.fullmatch(name) else name
        location, name = self.settings.tables.get(name, location), redact(name)
        if location.startswith("file:"):
            location = unquote(urlparse(location).path)
        if "/" not in location or _URI_SCHEME.match(location):
            return Table(self, name, location, schema)
        location = str(Path(location).expanduser().resolve())
        table = LocalTable(self, name, location, schema)
        return table if table.is_supported() else Table(self, name, location, schema)

    def output(self, name: str | None) -> Table:
        """Return the table that a run writes: recommendations, or the one that --output names."""
        if name is None:
            return self.table("recommendations")
        table = self.table(name)
        if name.lower() in (*KINDS, *SHELVES) or any(
            table.location == self.table(kind).location for kind in KINDS
        ):
            raise SettingsError(f"--output needs a table of its own, and {table.name} is taken.")
        if "/" in name and table.path:
            # `runs` stores this name, so it must not depend on the working directory.
            table.name = table.location
            if table.path.is_relative_to(self.settings.home):
                table.name = f"{_HOME_PREFIX}{table.path.relative_to(self.settings.home)}"
        return table

    def list_names(self) -> list[str]:
        """Return every name that may have a table: standard, configured, or present in the home."""
        local_names = (log.parent.name for log in self.settings.home.glob("tables/*/_delta_log"))
        return sorted({*KINDS, *self.settings.tables, *local_names})

    def publish_views(self, table: Table) -> None:
        """Update init.sql and the catalog's views, after `table` is created or migrated."""
        views.write_init_sql(self)
        views.create_permanent_views(table)

    def _start_spark(self, is_scoring: bool = False) -> SparkSession:
        return start_spark(self.settings, small=self._is_small_job(is_scoring))

    def _is_small_job(self, is_scoring: bool) -> bool:
        """Estimate, without Spark, whether the JVM's optimizing compiler would not repay itself."""
        watches = self.table("watches")
        if watches.path is None:
            return False
        if not watches.exists():
            return True
        if not isinstance(watches, LocalTable):
            sizes = (file.stat().st_size for file in watches.path.rglob("*.parquet"))
            return sum(sizes) <= _SMALL_BYTE_COUNT
        if watches.count_rows() > _SMALL_WATCH_COUNT:
            return False
        if not is_scoring or "user_id" not in watches.list_columns():
            return True
        # Writing the lists, whose cost follows the users, is three times slower without it.
        return len(watches.read(columns=["user_id"])[0].unique()) <= _SMALL_USER_COUNT
