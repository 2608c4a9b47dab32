"""A Delta table at any location, read and written through delta-spark."""

import datetime as dt
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import pyarrow as pa
lazy from delta.tables import DeltaTable
lazy from pyspark.sql import DataFrame, Row
lazy from pyspark.sql import functions as F
lazy from pyspark.sql.pandas.types import to_arrow_schema
lazy from pyspark.sql.types import StructType

from mlam.errors import CheckError, ConflictError, InputError
from mlam.storage.exceptions import redact, translate_exceptions
from mlam.storage.locking import LOCK_FILE, lock_directory
from mlam.storage.schemas import Schema

if TYPE_CHECKING:
    from mlam.storage.store import Store

KIND_PROPERTY, FORMAT_PROPERTY, FORMAT_VERSION = "mlam.table", "mlam.format", "1"
STATISTICS_PROPERTY = "delta.dataSkippingNumIndexedCols"
UNVERSIONED = -1

type Filters = Mapping[str, Any]  # for each column, the value or the list of values to keep


class Commit(NamedTuple):
    """A commit that replaced one date's rows with those of `run_id`, or with none if it is None."""

    version: int
    run_date: dt.date
    run_id: str | None
    reverted_run_id: str | None = None  # set by a rollback


class Table:
    """Reads take a version, the latest by default. Writes create or migrate the table first.

    Args:
        location: A catalog name, a URI, or an absolute path on the driver's file system.
    """

    def __init__(self, store: Store, name: str, location: str, schema: Schema) -> None:
        self.store, self.name, self.location, self.schema = store, name, location, schema
        self.path = Path(location) if location.startswith("/") else None
        self.is_in_catalog = "/" not in location

    def __str__(self) -> str:
        return f"{self.name} ({redact(self.location)})"

    @property
    def sql_name(self) -> str:
        if self.is_in_catalog:
            return ".".join(quote_name(part.strip("`")) for part in self.location.split("."))
        return "delta." + quote_name(f"file:{self.path}" if self.path else self.location)

    @translate_exceptions()
    def exists(self) -> bool:
        if self.path:
            return any(self.path.glob("_delta_log/*.json"))
        if self.is_in_catalog:
            return self.store.spark.catalog.tableExists(self.sql_name)
        return DeltaTable.isDeltaTable(self.store.spark, self.location)

    def get_version(self) -> int:
        """Return the latest version, or UNVERSIONED for a view or a table of another format."""
        self.require_exists()
        if self.is_in_catalog and "delta.minReaderVersion" not in self.get_properties():
            return UNVERSIONED
        return int(self.run_sql(f"DESCRIBE HISTORY {self.sql_name} LIMIT 1")[0]["version"])

    def get_version_or_none(self) -> int | None:
        return self.get_version() if self.exists() else None

    def get_properties(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self.run_sql(f"SHOW TBLPROPERTIES {self.sql_name}")}

    def is_owned(self) -> bool:
        """Return whether mlam created the table."""
        return self.exists() and KIND_PROPERTY in self.get_properties()

    def list_columns(self, version: int | None = None) -> list[str]:
        """Return the stored columns, of which an unmigrated table has fewer than `schema`."""
        return self._load_frame(version).columns

    def read_schema(self, version: int | None = None) -> pa.Schema:
        return to_arrow_schema(self._load_frame(version).schema, timezone="UTC")

    @translate_exceptions()
    def count_rows(self, version: int | None = None) -> int:
        return self._load_frame(version).count()

    @translate_exceptions()
    def list_run_dates(self, version: int | None = None) -> list[dt.date]:
        """Return the dates that hold rows, in ascending order."""
        rows = self._load_frame(version).select("run_date").distinct().collect()
        return sorted(row[0] for row in rows)

    @translate_exceptions()
    def frame(self, version: int | None = None) -> DataFrame:
        """Return the rows as a DataFrame. Columns that a migration would add are null."""
        frame = self._load_frame(version)
        if set(self.schema.columns) <= set(frame.columns) or not self.is_owned():
            return frame
        return self.schema.conform_frame(frame)

    @translate_exceptions()
    def read(
        self,
        version: int | None = None,
        columns: Sequence[str] | None = None,
        filters: Filters | None = None,
    ) -> pa.Table:
        """Return the rows of `frame` on the driver, in no particular order."""
        frame = self.frame(version)
        frame = frame.where(self._build_predicate(filters)) if filters else frame
        return frame.select(*map(quote_name, columns or frame.columns)).toArrow()

    def iter_history(self) -> Iterable[Mapping[str, Any]]:
        """Yield the commit info of each version that is still in the log, newest first."""
        return (row.asDict() for row in self.run_sql(f"DESCRIBE HISTORY {self.sql_name}"))

    def iter_commits(self, after: int | None = None) -> Iterator[Commit]:
        """Yield the publishes and rollbacks later than version `after`, newest first."""
        for entry in self.iter_history() if self.exists() else ():
            if after is not None and entry["version"] <= after:
                return
            if (entry.get("userMetadata") or "").startswith('{"run_date"'):
                values = json.loads(entry["userMetadata"])
                values["run_date"] = dt.date.fromisoformat(values["run_date"])
                yield Commit(entry["version"], **values)

    def get_published_run_id(self, run_date: dt.date) -> str | None:
        """Return the run whose rows `run_date` holds, or None if it holds none."""
        for commit in self.iter_commits():
            if commit.run_date == run_date:
                return commit.run_id if run_date in self.list_run_dates() else None
        if not self.exists():
            return None
        # Delta deletes log entries after 30 days. The rows still name their run.
        run_ids = self.read(columns=["run_id"], filters={"run_date": run_date})["run_id"]
        return run_ids[0].as_py() if len(run_ids) else None

    def require_exists(self) -> None:
        if not self.exists():
            raise InputError(f"There is no Delta table {self}.")

    def require_writable(self) -> None:
        """Raise InputError unless the location is empty or holds this kind of mlam table."""
        if not self.exists():
            entries = self.path.glob("*") if self.path else ()
            other_names = {entry.name for entry in entries} - {LOCK_FILE, "_delta_log"}
            if other_names and not self.exists():
                raise InputError(
                    f"The directory of {self} is not a Delta table and is not empty: it holds "
                    f"{min(other_names)}. Choose a new or empty directory."
                )
            return
        properties = self.get_properties()
        kind, format_version = properties.get(KIND_PROPERTY), properties.get(FORMAT_PROPERTY)
        if kind is None:
            raise InputError(f"mlam did not create the table {self}, and will not alter it.")
        if kind != self.schema.kind:
            raise InputError(f"The table {self} holds {kind}, not {self.schema.kind}.")
        if format_version != FORMAT_VERSION:
            raise InputError(
                f"The table {self} has format {format_version}, and this release of mlam "
                f"writes format {FORMAT_VERSION}. Upgrade mlam."
            )

    def lock(self) -> AbstractContextManager[None]:
        """Exclude other writers of a local table. Re-entrant; readers never wait.

        On a local disk delta-rs commits by hard link and Spark by rename, so without the lock
        both can claim one version and one commit is lost. Elsewhere the LogStore does this job.
        """
        return lock_directory(self.path) if self.path else nullcontext()

    @translate_exceptions()
    def create(self) -> None:
        """Create the table, or add the columns of `schema` that an earlier release lacked."""
        self.require_writable()
        if not self.exists():
            properties = {KIND_PROPERTY: self.schema.kind, FORMAT_PROPERTY: FORMAT_VERSION}
            if self.schema.has_user_ids:
                # Column statistics would keep ids in the log after their users are forgotten.
                properties[STATISTICS_PROPERTY] = "0"
            with self.lock(), suppress(ConflictError):
                if not self.exists():
                    self._create(properties)
            self.require_writable()
            self.store.publish_views(self)
        elif self._list_missing_columns():
            with self.lock():
                if missing_columns := self._list_missing_columns():
                    self._add_columns(missing_columns)
            self.store.publish_views(self)

    def append(self, rows: pa.Table) -> None:
        self.write_rows(self.schema.conform(rows))

    def replace(self, rows: pa.Table, filters: Filters, run_id: str | None = None) -> None:
        """In one commit, replace the rows that match `filters` with `rows`, which is not empty."""
        if not len(rows):
            raise CheckError(f"There are no rows to write, so {self.name} is unchanged.")
        run_date = filters.get("run_date")
        metadata = format_commit_metadata(run_date, run_id) if run_date else None
        self.write_rows(self.schema.conform(rows, **filters), filters, metadata)

    def publish(
        self, rows: DataFrame | pa.Table, run_date: dt.date, run_id: str, since: int | None
    ) -> None:
        """In one commit, make `rows` all that `run_date` holds. No rows empty the date.

        Args:
            since: `get_version_or_none()` at the start of the run.

        Raises:
            ConflictError: If another run wrote `run_date` after version `since`.
        """
        self.create()
        replacing, metadata = {"run_date": run_date}, format_commit_metadata(run_date, run_id)
        with self.lock():
            if any(commit.run_date == run_date for commit in self.iter_commits(after=since)):
                raise ConflictError(
                    f"Another run wrote {run_date} to {self.name} after this one started. "
                    "Its rows are kept, and this run published nothing."
                )
            if isinstance(rows, pa.Table):
                self.write_rows(self.schema.conform(rows, **replacing), replacing, metadata)
            else:
                self.write_frame(rows, replacing, metadata)

    @translate_exceptions()
    def write_frame(
        self, frame: DataFrame, replacing: Filters | None = None, commit_metadata: str | None = None
    ) -> None:
        """In one commit, delete the rows that match `replacing`, if given, and add `frame`."""
        self.create()
        writer = self.schema.conform_frame(frame).writeTo(self.sql_name)
        if commit_metadata:
            writer = writer.option("userMetadata", commit_metadata)
        with self.lock():
            if replacing:
                writer.overwrite(F.expr(self._build_predicate(replacing)))
            else:
                writer.append()

    @translate_exceptions()
    def write_rows(
        self, rows: pa.Table, replacing: Filters | None = None, commit_metadata: str | None = None
    ) -> None:
        """As `write_frame`, for `rows` in the columns of `schema`."""
        frame = self.store.spark.createDataFrame(rows, self.schema.spark)
        self.write_frame(frame.coalesce(1), replacing, commit_metadata)

    @translate_exceptions()
    def merge(self, source: DataFrame, condition: str, clauses: str) -> int:
        """Run MERGE with the table as `old` and `source` as `new`. Count the affected rows."""
        self.create()
        view_name = f"mlam_{uuid4().hex}"
        source.createOrReplaceTempView(view_name)
        statement = f"MERGE INTO {self.sql_name} old USING {view_name} new ON {condition} {clauses}"
        try:
            with self.lock():
                return int(self.run_sql(statement)[0]["num_affected_rows"])
        finally:
            self.store.spark.catalog.dropTempView(view_name)

    def delete(self, filters: Filters) -> None:
        """Delete the matching rows. The log records `filters`, so they must hold no user id."""
        self.require_writable()
        with self.lock():
            self.run_sql(f"DELETE FROM {self.sql_name} WHERE {self._build_predicate(filters)}")

    @translate_exceptions()
    def run_sql(self, statement: str) -> list[Row]:
        return self.store.spark.sql(statement).collect()

    @translate_exceptions()
    def _load_frame(self, version: int | None) -> DataFrame:
        self.require_exists()
        time_travel = "" if version in (None, UNVERSIONED) else f"VERSION AS OF {version}"
        return self.store.spark.sql(f"SELECT * FROM {self.sql_name} {time_travel}")

    def _list_missing_columns(self) -> list[str]:
        stored_names = self.list_columns()
        return [name for name in self.schema.columns if name not in stored_names]

    def _create(self, properties: dict[str, str]) -> None:
        # Some platforms enable deletion vectors by default, which older readers cannot read.
        properties = properties | {"delta.enableDeletionVectors": "false"}
        assignments = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        partitioning = f"PARTITIONED BY ({self.schema.partition})" if self.schema.partition else ""
        self.run_sql(
            f"CREATE TABLE IF NOT EXISTS {self.sql_name} ({self.schema.spark.toDDL()}) USING delta "
            f"{partitioning} COMMENT {self._quote_string(self.schema.comment)} "
            f"TBLPROPERTIES ({assignments})"
        )

    def _add_columns(self, names: list[str]) -> None:
        columns = StructType([self.schema.spark[name] for name in names])
        self.run_sql(f"ALTER TABLE {self.sql_name} ADD COLUMNS ({columns.toDDL()})")

    def _build_predicate(self, filters: Filters) -> str:
        terms = []
        for name, value in filters.items():
            values = list(value) if isinstance(value, list | tuple | set) else [value]
            column = quote_name(name)
            if values and isinstance(values[0], str):
                # Ids are strings, but a user's own table may store them as numbers.
                column = f"CAST({column} AS STRING)"
            literals = ", ".join(map(self._format_literal, values))
            terms.append(f"{column} IN ({literals})" if values else "1 = 0")
        return " AND ".join(terms)

    def _format_literal(self, value: Any) -> str:
        if isinstance(value, dt.date):
            return f"DATE '{value}'"
        return self._quote_string(value) if isinstance(value, str) else str(value)

    def _quote_string(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def format_commit_metadata(run_date: dt.date, run_id: str | None, **fields: str) -> str:
    """Return the `userMetadata` that `Table.iter_commits` parses into a Commit."""
    return json.dumps({"run_date": run_date.isoformat(), "run_id": run_id, **fields})


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def spark_path(path: Path | str) -> str:
    """Return a local path as a URI for Spark's readers, with glob characters escaped."""
    return "file:" + "".join(f"\\{char}" if char in "\\*?[]{}" else char for char in str(path))
