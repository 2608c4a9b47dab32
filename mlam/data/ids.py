"""Normalization and lookup of user ids, movie ids and segments."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Strings = pa.Array | pa.ChunkedArray | list[str]

# Replacing a match by its two groups strips surrounding whitespace and the ".0" of an integer
# that went through a float. RE2 (Arrow, DuckDB) and Java (Spark) read it alike.
ID_PATTERN = r"(?s)^\s*(?:(-?\d+)\.0|(.*?))\s*$"


def normalize_ids[Column: (pa.Array, pa.ChunkedArray)](ids: Column) -> Column:
    """Apply `ID_PATTERN` to a string column. "007" and "7" stay different."""
    return pc.replace_substring_regex(ids, ID_PATTERN, r"\1\2", max_replacements=1)


def normalize_segments[Column: (pa.Array, pa.ChunkedArray)](segments: Column) -> Column:
    """Lowercase and trim a string column. An empty segment becomes null."""
    normalized = pc.utf8_lower(pc.utf8_trim_whitespace(segments))
    return pc.if_else(pc.equal(normalized, ""), pa.scalar(None, normalized.type), normalized)


def find_indices(ids: Strings, reference_ids: Strings) -> np.ndarray:
    """Return the index of each of `ids` in `reference_ids`, or -1 where it is absent."""
    ids, reference_ids = (
        pa.array(column, pa.string()) if isinstance(column, list) else column
        for column in (ids, reference_ids)
    )
    return pc.index_in(ids, reference_ids).fill_null(-1).to_numpy()
