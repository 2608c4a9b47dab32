import datetime as dt

import pyarrow as pa
import pytest

from mlam.errors import InputError
from mlam.ingestion.timestamps import parse_timestamps

NOON = dt.datetime(2024, 3, 25, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    "value",
    [20240325120000, 20240325120000.0, 1711368000, "25/03/2024 12:00", NOON.replace(tzinfo=None)],
)
def test_parse_timestamps_reads_any_column_type(value):
    assert parse_timestamps(pa.array([None, value])).to_pylist() == [None, NOON]


def test_parse_timestamps_raises_or_returns_null_for_unreadable_values():
    values = pa.chunked_array([["NULL", "soon"], ["2024-03-25T14:00:00+02:00"]])
    with pytest.raises(InputError, match="shown_at 'soon' is not a time"):
        parse_timestamps(values, name="shown_at")
    assert parse_timestamps(values, strict=False).to_pylist() == [None, None, NOON]
    assert parse_timestamps(pa.nulls(1)).to_pylist() == [None]


def test_parsed_times_keep_the_order_of_many_chunks():
    expected = [
        dt.datetime(2024, 1, 1, tzinfo=dt.UTC) + dt.timedelta(hours=hours) for hours in range(500)
    ]
    texts = pa.chunked_array([[f"{time:%d/%m/%Y %H:%M}"] for time in expected])
    assert parse_timestamps(texts, None, "watched_at").to_pylist() == expected
