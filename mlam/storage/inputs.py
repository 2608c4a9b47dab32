"""The input tables as one run reads them: each at one version, in its schema's columns."""

import datetime as dt
import re
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql import functions as F

from mlam.errors import InputError
from mlam.progress import console, print_warning
from mlam.storage.exceptions import translate_exceptions
from mlam.storage.local import LocalTable
from mlam.storage.normalization import RowNormalizer
from mlam.storage.schemas import INPUTS
from mlam.storage.store import Store
from mlam.storage.tombstones import find_forgotten_mask, load_forgotten_hashes
lazy from mlam.ingestion.columns import find_columns, find_first_match, match_columns
lazy from mlam.ingestion.inference import DEFAULT_EVENT_TYPES
lazy from mlam.ingestion.reader import read_table

REQUIRED_INPUTS = ("movies", "watches")


def get_today() -> dt.date:
    return dt.datetime.now(dt.UTC).date()


def get_day_end(date: dt.date) -> dt.datetime:
    """Return the first instant after `date`, in UTC."""
    return dt.datetime.combine(date + dt.timedelta(days=1), dt.time(), dt.UTC)


class Inputs:
    """Ids, segments and times are normalized, and forgotten users are left out.

    Attributes:
        versions: The pinned Delta version of each input table that exists.
    """

    def __init__(self, store: Store, required: tuple[str, ...] = REQUIRED_INPUTS) -> None:
        self.store, self.settings = store, store.settings
        self.tables = {kind: store.table(kind) for kind in INPUTS}
        self.versions: dict[str, int] = {}
        for kind, table in self.tables.items():
            if table.exists():
                self.versions[kind] = table.get_version()
            elif required and kind in self.settings.tables:
                raise InputError(f"There is no Delta table {table}. Check tables.{kind}.")
            elif kind in required:
                raise InputError(
                    f"There is no table {table}. Load it with `mlam ingest --{kind} FILE`, "
                    f"or point tables.{kind} at your own."
                )
        self._owned_kinds = {kind for kind in self.versions if self.tables[kind].is_owned()}
        self._normalizers = {kind: self._build_normalizer(kind) for kind in self.versions}

    def movies(self) -> pa.Table:
        """Return the catalogue sorted by id, withdrawn movies included."""
        movies = self._read_whole("movies").sort_by("movie_id")
        if not len(movies):
            raise InputError(f"The table {self.tables['movies']} has no rows.")
        ids = movies["movie_id"]
        if len(duplicate_ids := ids[1:].filter(pc.equal(ids[1:], ids[:-1]))):
            raise InputError(
                f"The movies table has the id {duplicate_ids[0].as_py()!r} more than once. "
                "Ids that differ only by surrounding spaces or a final .0 are the same."
            )
        for name, default in ("withdrawn", False), ("title", ids):
            values = pc.coalesce(movies[name], default)
            movies = movies.set_column(movies.schema.get_field_index(name), name, values)
        return movies.combine_chunks()

    def availability(self) -> pa.Table | None:
        return self._read_whole("availability") if "availability" in self.versions else None

    def promotions(self) -> pa.Table | None:
        return self._read_whole("promotions") if "promotions" in self.versions else None

    def count_watches(self) -> int:
        """Return the row count of the watches table, before any filter."""
        return self.tables["watches"].count_rows(self.versions["watches"])

    def watches(self, as_of: dt.date | None = None, *, include_future: bool = False) -> DataFrame:
        """Return the watches up to the end of `as_of` (default: today), or all of them."""
        return self.frame("watches", None if include_future else as_of or get_today())

    def users(self) -> DataFrame | None:
        return self.frame("users") if "users" in self.versions else None

    def blocks(self) -> DataFrame | None:
        return self.frame("blocks") if "blocks" in self.versions else None

    def impressions(self, as_of: dt.date | None = None) -> DataFrame | None:
        if "impressions" not in self.versions:
            return None
        return self.frame("impressions", as_of or get_today())

    @translate_exceptions()
    def frame(self, kind: str, as_of: dt.date | None = None) -> DataFrame:
        """Return a table of users' rows, without those later than `as_of` if it is given."""
        table = self.tables[kind]
        frame = self._normalizers[kind].normalize_frame(table.frame(self.versions[kind]))
        frame = frame.where(F.col("user_id").isNotNull())
        if as_of and table.schema.time_column:
            times = F.col(table.schema.time_column)
            cutoff_time = F.timestamp_seconds(F.lit(int(get_day_end(as_of).timestamp())))
            frame = frame.where(times.isNull() | (times < cutoff_time))
        if self._forgotten_hashes:
            hashes = self.store.spark.createDataFrame(pa.table({"hash": self._forgotten_hashes}))
            frame = frame.join(
                F.broadcast(hashes), F.sha2("user_id", 256) == hashes["hash"], "anti"
            )
        return frame

    @translate_exceptions()
    def rows(
        self, kind: str, users: list[str] | None = None, as_of: dt.date | None = None
    ) -> pa.Table | None:
        """Return `frame(kind, as_of or today)` on the driver, or None if there is no such table.

        Args:
            users: The normalized ids to keep. None keeps every user.
        """
        if kind not in self.versions:
            return None
        table, as_of = self.tables[kind], as_of or get_today()
        if not isinstance(table, LocalTable):
            frame = self.frame(kind, as_of)
            frame = frame if users is None else frame.where(F.col("user_id").isin(users))
            return table.schema.conform(frame.toArrow())
        rows = self._normalizers[kind].normalize_rows(self._read_local_rows(table, kind, users))
        keep_mask = rows["user_id"].is_valid()
        if users is not None:
            keep_mask = pc.is_in(rows["user_id"], pa.array(users, pa.string()))
        if table.schema.time_column:
            past_mask = pc.less(rows[table.schema.time_column], get_day_end(as_of))
            keep_mask = pc.and_(keep_mask, past_mask.fill_null(True))
        forgotten_mask = find_forgotten_mask(rows["user_id"], self._forgotten_hashes)
        keep_mask = pc.and_not(keep_mask, forgotten_mask)
        return rows if pc.all(keep_mask).as_py() else rows.filter(keep_mask)

    def is_local(self, kind: str) -> bool:
        """Return whether `rows(kind)` needs no Spark session."""
        return isinstance(self.tables[kind], LocalTable)

    @cached_property
    def _forgotten_hashes(self) -> list[str]:
        return load_forgotten_hashes(self.store)

    def _build_normalizer(self, kind: str) -> RowNormalizer:
        table = self.tables[kind]
        stored_names = table.list_columns(self.versions[kind])
        mapping, event_filter = self.settings.columns.get(kind, {}), None
        if kind in self._owned_kinds:
            # `columns` then maps the files that ingest reads, not this table.
            sources = {name: [name] for name in table.schema.columns if name in stored_names}
        else:
            sources = match_columns(kind, stored_names, mapping)
            for name in find_columns(kind, stored_names, mapping).get("event_type", [])[:1]:
                console.print(f"{table}: ingest.event_types chooses which values of {name} count.")
                event_types = [text.strip() for text in self.settings.ingest.event_types or ()]
                pattern = "|".join(map(re.escape, event_types)) or DEFAULT_EVENT_TYPES.pattern
                event_filter = name, rf"(?i)^\s*(?:{pattern})?\s*$"
            if kind == "movies" and "age_rating" not in {*sources, *mapping}:
                # Only its values tell `read_table` whether this column holds certificates.
                sources["age_rating"] = find_first_match(["rating"], stored_names)
        date_format = self.settings.ingest.date_format
        return RowNormalizer(table.schema, sources, date_format, event_filter=event_filter)

    def _read_local_rows(self, table: LocalTable, kind: str, users: list[str] | None) -> pa.Table:
        """Return stored rows that include all those of `users`, holding few others in memory."""
        normalizer = self._normalizers[kind]
        reader = table.scan(self.versions[kind], normalizer.source_names)
        time_sources = normalizer.sources.get(table.schema.time_column or "", [])
        # Other users' times, if they are text, decide between day first and month first.
        if users is None or any(reader.schema.field(n).type == pa.string() for n in time_sources):
            return reader.read_all()
        user_ids = pa.array(users, pa.string())
        tables = (
            rows.filter(pc.is_in(normalizer.normalize_column(rows, "user_id"), user_ids))
            for rows in map(pa.table, reader)
        )
        return pa.concat_tables([reader.schema.empty_table(), *tables])

    def _read_whole(self, kind: str) -> pa.Table:
        table, normalizer = self.tables[kind], self._normalizers[kind]
        rows = table.read(self.versions[kind], normalizer.source_names)
        if kind in self._owned_kinds:
            return normalizer.normalize_rows(rows)
        if not len(rows):
            return table.schema.arrow.empty_table()
        # Lists, years and dates come in as many forms in tables as in files.
        try:
            rows, rejected = read_table(kind, rows, self.settings)
        except InputError as error:
            raise InputError(f"Cannot read the table {table}. {error}") from error
        if len(rejected):
            print_warning(
                f"{len(rejected):,} rows of {table} are left out. "
                f"One reason: {rejected['reason'][0]}."
            )
        return table.schema.conform(rows)
