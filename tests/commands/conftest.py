import pyarrow as pa
import pytest


@pytest.fixture
def fill(store):
    """Appends tuples, in the order of the schema's first columns, to one of the home's tables."""

    def append(name, *rows):
        table = store.table(name)
        table.append(
            pa.Table.from_pylist(
                [dict(zip(table.schema.columns, row, strict=False)) for row in rows]
            )
        )

    return append
