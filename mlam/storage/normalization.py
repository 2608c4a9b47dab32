"""Conversion of a stored table's rows to a schema's columns, by the rules that files follow.

Nothing here depends on a Spark session's time zone or ANSI mode.
"""

import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import Column, DataFrame
lazy from pyspark.sql import functions as F

from mlam.data.ids import ID_PATTERN, normalize_ids, normalize_segments
from mlam.errors import InputError
from mlam.storage.schemas import Schema
from mlam.storage.table import quote_name
lazy from mlam.ingestion.certificates import parse_age_limits
lazy from mlam.ingestion.timestamps import parse_timestamps

ID_COLUMNS = ("user_id", "movie_id")
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
# The stored Spark types that a JVM expression converts exactly as `RowNormalizer` does.
_NATIVE_TYPES = {
    "user_id": ("string", *_INTEGERS),
    "movie_id": ("string", *_INTEGERS),
    "watched_at": ("timestamp",),
    "shown_at": ("timestamp",),
    "rating": ("float", "double", *_INTEGERS),
    "weight": ("float", "double", *_INTEGERS),
}
_DAY_AND_MONTH = r"^\s*(\d\d?[-/.]\d\d?)[-/.]"


@dataclass(frozen=True)
class RowNormalizer:
    """Picklable, so that the driver and the workers apply one rule.

    Attributes:
        sources: For each column of `schema` that the table has, its stored column or columns.
        date_format: The setting `ingest.date_format`.
        date_examples: Times as text from the whole table, which show a batch whether
            01/02/2024 starts with the day or the month.
        event_filter: The stored column of event types, and a pattern for the types to keep.
    """

    schema: Schema
    sources: dict[str, list[str]]
    date_format: str | None = None
    date_examples: tuple[str, ...] = ()
    event_filter: tuple[str, str] | None = None

    @property
    def source_names(self) -> list[str]:
        names = [name for names in self.sources.values() for name in names]
        return list(dict.fromkeys([*names, *(self.event_filter or ())[:1]]))

    def normalize_rows(self, rows: pa.Table) -> pa.Table:
        """Return `rows` in the columns of `schema`. An unreadable value raises InputError."""
        if self.event_filter:
            name, pattern = self.event_filter
            event_types = rows[name].cast(pa.string())
            rows = rows.filter(pc.match_substring_regex(event_types, pattern).fill_null(True))
        columns = {name: self.normalize_column(rows, name) for name in self.sources}
        return self.schema.conform(pa.table(columns))

    def normalize_column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        values, *other_values = (rows[source] for source in self.sources[name])
        if other_values:
            parts = (part.cast(pa.string()).fill_null("") for part in (values, *other_values))
            values = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, " "))
        expected_type = self.schema.arrow.field(name).type
        if name in ID_COLUMNS:
            return convert_ids(values)
        if name == "segment":
            return normalize_segments(values.cast(pa.string()))
        if name == "age_limit":
            return values if values.type == expected_type else parse_age_limits(values)
        if pa.types.is_timestamp(expected_type):
            return self._convert_times(values, name).cast(expected_type, safe=False)
        if pa.types.is_floating(expected_type) and pa.types.is_string(values.type):
            values = _replace_empty_with_null(pc.utf8_trim_whitespace(values))
        try:
            return values.cast(expected_type, safe=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"Cannot read {name} in {self.schema.kind}: {error}") from error

    def normalize_frame(self, frame: DataFrame) -> DataFrame:
        """As `normalize_rows`. Python workers run only if a column needs parsing."""
        frame = frame.select(*map(quote_name, self.source_names))
        if self.event_filter:
            event_types = F.col(quote_name(self.event_filter[0])).cast("string")
            frame = frame.where(event_types.isNull() | event_types.rlike(self.event_filter[1]))
        types = dict(frame.dtypes)
        if all(
            len(names) == 1 and types[names[0]] in _NATIVE_TYPES.get(name, ())
            for name, names in self.sources.items()
        ):
            columns = {name: F.col(quote_name(source)) for name, (source,) in self.sources.items()}
            for name in columns.keys() & ID_COLUMNS:
                columns[name] = normalize_id_column(columns[name], types[self.sources[name][0]])
            return self.schema.conform_frame(
                frame.select(*(column.alias(name) for name, column in columns.items()))
            )
        normalizer = replace(self, date_examples=self._collect_date_examples(frame))

        def normalize_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield from normalizer.normalize_rows(pa.table(batch)).to_batches()

        return frame.mapInArrow(normalize_batches, self.schema.spark)

    def _convert_times(self, values: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return values  # the cast reads one with no time zone as UTC
        if self.date_examples:
            examples = pa.array(self.date_examples, values.type)
            values = pa.chunked_array([examples, *values.chunks])
        return parse_timestamps(values, self.date_format, name)[len(self.date_examples) :]

    def _collect_date_examples(self, frame: DataFrame) -> tuple[str, ...]:
        source = self.sources.get(self.schema.time_column or "", [None])[0]
        if source is None or dict(frame.dtypes)[source] != "string":
            return ()
        text = F.col(quote_name(source))
        groups = frame.where(text.rlike(_DAY_AND_MONTH)).groupBy(
            F.regexp_extract(text, _DAY_AND_MONTH, 1)
        )
        return tuple(row[1] for row in groups.agg(F.min(text)).collect())


def convert_ids[Values: (pa.Array, pa.ChunkedArray)](values: Values) -> Values:
    """Return ids of any type as normalized strings. An empty id or a NaN becomes null."""
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):
        # Arrow would format 1e10 with an exponent.
        integers = values.cast(pa.int64(), safe=False).cast(pa.string())
        texts = pc.if_else(pc.equal(pc.floor(values), values), integers, values.cast(pa.string()))
        return pc.if_else(pc.is_finite(values), texts, None)
    texts = values.cast(pa.string())
    # The regular expression is slow, so it runs on the distinct ids, and seldom changes any.
    unique_ids = texts.unique()
    normalized_ids = _replace_empty_with_null(normalize_ids(unique_ids))
    if normalized_ids.equals(unique_ids):
        return texts
    return normalized_ids.take(pc.index_in(texts, unique_ids))


def normalize_id_column(column: Column, spark_type: str = "string") -> Column:
    """Return the Spark expression for `convert_ids`, for a string or integer column."""
    if spark_type != "string":
        return column.cast("string")
    # ID_PATTERN costs a microsecond a row. It can only change an id that passes this test.
    suffixes = (column.endswith(suffix) for suffix in (".0", *string.whitespace))
    may_change = reduce(or_, suffixes, column < "!")
    normalized = F.nullif(F.regexp_replace(column, ID_PATTERN, "$1$2"), F.lit(""))
    return F.when(may_change, normalized).otherwise(column)


def _replace_empty_with_null[Values: (pa.Array, pa.ChunkedArray)](texts: Values) -> Values:
    return pc.if_else(pc.equal(texts, ""), None, texts)
