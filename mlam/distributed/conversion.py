"""Runs functions of Arrow tables as pandas UDFs, with no conversion to Python objects."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

# Text is decoded in slices of this many rows, which bounds the memory of the worker and the JVM.
OUTPUT_BATCH_ROWS = 5_000


class _TypedArray(pd.arrays.ArrowExtensionArray):
    """A column that already has the Arrow type that Spark expects.

    PySpark maps a converter over every value of an array or struct column, to rebuild it as Python
    lists and dicts. That costs about 20 microseconds per explained row, and changes no value.
    """

    def map(self, mapper: Any, na_action: Any = None) -> Self:
        return self


def map_partitions(
    frame: DataFrame, function: Callable[[pd.DataFrame], Iterable[pa.Table]], schema: StructType
) -> DataFrame:
    """Apply `function` to all the rows of each non-empty partition, in a pandas UDF.

    Its tables are cast to `schema`, so they may be dictionary-encoded. Absent columns are null.
    """
    arrow_schema = to_arrow_schema(schema, timezone="UTC")

    def apply_function(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        if inputs := list(batches):
            for table in function(pd.concat(inputs, ignore_index=True)):
                for start in range(0, len(table), OUTPUT_BATCH_ROWS):
                    # Casting a slice of a list column would decode all of the column's entries.
                    rows = pa.concat_batches(table.slice(start, OUTPUT_BATCH_ROWS).to_batches())
                    yield convert_to_pandas(pa.table(rows), arrow_schema)

    return frame.mapInPandas(apply_function, schema)


def convert_to_pandas(rows: pa.Table, schema: pa.Schema) -> pd.DataFrame:
    columns = {
        field.name: _TypedArray(
            rows[field.name].cast(field.type)
            if field.name in rows.column_names
            else pa.nulls(len(rows), field.type)
        )
        for field in schema
    }
    return pd.DataFrame(columns, copy=False)
