"""Reads ranked lists from a table: mlam's own, or another recommender's."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlam.data.ids import find_indices
from mlam.errors import InputError
from mlam.ingestion.columns import find_columns, normalize_name
from mlam.ingestion.timestamps import parse_timestamps
from mlam.ranking.candidates import FOR_YOU
from mlam.storage.normalization import convert_ids
from mlam.storage.table import Table

# The columns besides the ids, with their usual names in order of preference.
COLUMN_ALIASES = {
    "rank": "rank position pos",
    "score": "score prediction rating relevance",
    "run_date": "run_date date dt as_of generated_at created_at",
    "recommendations": "recommendations recs items",
}


class ListTable:
    """One version of a table with a row per rank, or with an array per user as ALS writes it."""

    def __init__(self, table: Table) -> None:
        self.table, self.version = table, table.get_version()
        self._schema, self._is_owned = table.read_schema(self.version), table.is_owned()
        self._columns = _match_columns(self._schema.names)
        array_name = self._columns.pop("recommendations", None)
        if array_name and _is_array(self._schema.field(array_name).type):
            # ALS names the user column as its caller did, which may be no usual name.
            other_names = set(self._schema.names) - {array_name, self._columns.get("run_date")}
            if len(other_names) == 1:
                self._columns["user_id"] = other_names.pop()
            self._columns["recommendations"] = array_name
        names = self._columns.keys()
        is_flat = "movie_id" in names and bool(names & {"rank", "score"})
        if "user_id" not in names or not (is_flat or "recommendations" in names):
            raise InputError(
                f"The table {table} needs user_id, movie_id, and rank or score; or user_id and an "
                f"array named recommendations. It has: {', '.join(self._schema.names)}."
            )

    def list_dates(self) -> set[dt.date] | None:
        """Return None for a table without a date column."""
        if "run_date" not in self._columns:
            return None
        if self._is_owned:
            return set(self.table.list_run_dates(self.version))
        values = self.table.read(self.version, [self._columns["run_date"]]).column(0).unique()
        return set(self._parse_dates(values).drop_null().to_pylist())

    def read_lists(
        self, run_date: dt.date, user_ids: pa.Array, movie_ids: pa.Array, k: int
    ) -> np.ndarray:
        """Return [users, k] indices into `movie_ids`. An unknown movie keeps its rank, as -1."""
        rows = self._read_rows(run_date, user_ids)
        order_name = "rank" if "rank" in rows.column_names else "score"
        try:
            sort_keys = rows[order_name].cast(pa.float64()).to_numpy()
        except pa.ArrowException:
            raise InputError(f"The {order_name}s in {self.table} are not numbers.") from None
        listed_ids = convert_ids(rows["movie_id"])
        columns = {
            "user_index": find_indices(convert_ids(rows["user_id"]), user_ids),
            "sort_key": sort_keys if order_name == "rank" else -sort_keys,
            "movie_id": listed_ids,
            "movie_index": find_indices(listed_ids, movie_ids),
        }
        frame = pd.DataFrame(columns).dropna().query("user_index >= 0")
        frame = frame.sort_values(["user_index", "sort_key", "movie_id"])
        frame = frame.drop_duplicates(["user_index", "movie_id"]).groupby("user_index").head(k)
        lists = np.full((len(user_ids), k), -1)
        lists[frame["user_index"], frame.groupby("user_index").cumcount()] = frame["movie_index"]
        return lists

    def _read_rows(self, run_date: dt.date, user_ids: pa.Array) -> pa.Table:
        """Return flat rows of `run_date`, which include all those of `user_ids`."""
        filters: dict[str, object] = {}
        user_column = self._columns["user_id"]
        if self._is_owned:
            filters = {"run_date": run_date, "shelf": FOR_YOU, user_column: user_ids.to_pylist()}
        elif pa.types.is_integer(self._schema.field(user_column).type):
            # Only integer ids are known to be stored in their normalized form.
            filters = {user_column: user_ids.to_pylist()}
        stored_rows = self.table.read(self.version, sorted(set(self._columns.values())), filters)
        rows = pa.table({name: stored_rows[source] for name, source in self._columns.items()})
        if "run_date" in self._columns:
            rows = rows.filter(pc.equal(self._parse_dates(rows["run_date"]), run_date))
        return _flatten_arrays(rows) if "recommendations" in self._columns else rows

    def _parse_dates(self, values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
        name, date_format = self._columns["run_date"], self.table.store.settings.ingest.date_format
        try:
            return parse_timestamps(pa.chunked_array(values), date_format, name).cast(pa.date32())
        except InputError as error:
            raise InputError(
                f"The column {name} of {self.table} does not hold dates. {error}"
            ) from None


def _match_columns(stored_names: list[str]) -> dict[str, str]:
    """Return the stored name of each known column. Ids have the names that they have in blocks."""
    columns = {
        name: sources[0] for name, sources in find_columns("blocks", stored_names, {}).items()
    }
    stored_by_key = {normalize_name(name): name for name in stored_names}
    for name, aliases in COLUMN_ALIASES.items():
        if keys := [key for key in map(normalize_name, aliases.split()) if key in stored_by_key]:
            columns[name] = stored_by_key[keys[0]]
    return columns


def _is_array(data_type: pa.DataType) -> bool:
    return pa.types.is_list(data_type) or pa.types.is_large_list(data_type)


def _flatten_arrays(rows: pa.Table) -> pa.Table:
    """Return a row per element of `recommendations`: an id, or a struct of an id and a score."""
    arrays = rows["recommendations"].combine_chunks()
    elements = pc.list_flatten(arrays)
    columns = {"movie_id": elements, "rank": np.arange(len(elements))}
    if pa.types.is_struct(elements.type):
        # The first field is ALS's item column, under any name.
        fields = {"movie_id": elements.type.names[0]} | _match_columns(elements.type.names)
        values = {name: pc.struct_field(elements, [source]) for name, source in fields.items()}
        columns = values if values.keys() & {"rank", "score"} else columns | values
    return pa.table(columns | {"user_id": rows["user_id"].take(pc.list_parent_indices(arrays))})
