"""The table definitions in schemas/, converted for Arrow, Spark and the Delta log.

A column is `name: [type, comment]`. A type is a Delta type's name, `[type]` for an array,
or `{field: type}` for a struct. A new top-level column reaches existing tables through
`Table.create`; the type of an existing column must not change.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import pyarrow as pa
import yaml
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql import functions as F
lazy from pyspark.sql.types import StructType

from mlam.resources import get_resource_path

KINDS = tuple(sorted(path.stem for path in get_resource_path("schemas").glob("*.yaml")))
INPUTS = ("movies", "watches", "users", "availability", "blocks", "impressions", "promotions")
SHELVES = ("for_you", "new_releases")

_TIME_COLUMNS = {"watches": "watched_at", "impressions": "shown_at"}
_ARROW_TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class Schema:
    kind: str
    comment: str
    key: list[str]
    partition: str | None
    columns: dict[str, tuple[Any, str]]

    @cached_property
    def arrow(self) -> pa.Schema:
        return pa.schema({name: _to_arrow_type(spec) for name, (spec, _) in self.columns.items()})

    @property
    def json(self) -> dict[str, Any]:
        """The representation that Spark and the Delta log share."""
        fields = [
            _to_json_field(name, spec, comment=comment)
            for name, (spec, comment) in self.columns.items()
        ]
        return {"type": "struct", "fields": fields}

    @property
    def spark(self) -> StructType:
        return StructType.fromJson(self.json)

    @property
    def time_column(self) -> str | None:
        """The column that a run's as-of date filters."""
        return _TIME_COLUMNS.get(self.kind)

    @property
    def has_user_ids(self) -> bool:
        return "user_id" in self.columns or self.kind == "rejected"

    def conform(self, rows: pa.Table | pa.RecordBatch, **constants: Any) -> pa.Table:
        """Return `rows` in the schema's columns and types. Absent ones are `constants` or null."""
        columns = [
            rows[field.name].cast(field.type)
            if field.name in rows.schema.names
            else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(rows))
            for field in self.arrow
        ]
        return pa.table(columns, schema=self.arrow)

    def conform_frame(self, frame: DataFrame) -> DataFrame:
        """Return `frame` with the schema's columns and types. Absent ones are null."""
        names = set(frame.columns)
        columns = (
            (F.col(field.name) if field.name in names else F.lit(None))
            .cast(field.dataType)
            .alias(field.name)
            for field in self.spark
        )
        return frame.select(*columns)


@cache
def load_schema(kind: str) -> Schema:
    spec = yaml.safe_load(get_resource_path("schemas", f"{kind}.yaml").read_bytes())
    columns = (load_schema(spec["like"]).columns if "like" in spec else {}) | spec["columns"]
    columns = {
        name: tuple(columns[name]) for name in columns if name not in spec.get("without", ())
    }
    return Schema(kind, spec["comment"], spec.get("key", []), spec.get("partition"), columns)


def _to_arrow_type(spec: Any) -> pa.DataType:
    if isinstance(spec, list):
        return pa.list_(_to_arrow_type(spec[0]))
    if isinstance(spec, dict):
        return pa.struct({name: _to_arrow_type(child) for name, child in spec.items()})
    return _ARROW_TYPES[spec]


def _to_json_type(spec: Any) -> Any:
    if isinstance(spec, list):
        return {"type": "array", "elementType": _to_json_type(spec[0]), "containsNull": True}
    if isinstance(spec, dict):
        return {"type": "struct", "fields": [_to_json_field(*field) for field in spec.items()]}
    return spec


def _to_json_field(name: str, spec: Any, **metadata: str) -> dict[str, Any]:
    return {"name": name, "type": _to_json_type(spec), "nullable": True, "metadata": metadata}
