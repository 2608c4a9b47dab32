import pyarrow as pa
import pytest

from mlam.errors import InputError
from mlam.ingestion.certificates import parse_age_limits, parse_age_ratings


def test_parse_age_ratings_reads_numbers_and_certificates():
    expected = {"G": 0, "tv-y7-fv": 7, "PG": 10, "12A": 12, "U/A": 12, "PG-13": 13, "TV-14": 14}
    expected |= {"FSK 16": 16, "16+": 16, "TV-MA": 17, "NC-17": 18, "6.0": 6}
    expected |= dict.fromkeys(["NR", "74 min", "", "7.5", "-1", "1-2", "999", None])
    assert parse_age_ratings(pa.array(expected.keys())).to_pylist() == list(expected.values())


def test_parse_age_limits_refuses_unreadable_values():
    assert parse_age_limits(pa.chunked_array([[12.0, None, float("nan")]])).to_pylist() == [
        12,
        None,
        None,
    ]
    with pytest.raises(InputError, match="age_limit 'child'"):
        parse_age_limits(pa.array(["7", "", "child"]))
