"""Dictionary-encoded Arrow arrays. Text stays encoded until it is stored."""

import numpy as np
import pyarrow as pa


def take_encoded(values: pa.Array, indices: np.ndarray) -> pa.Array:
    """Return `values[indices]`, with a dictionary of only the values in use. -1 gives null."""
    used_mask = np.zeros(len(values) + 1, bool)
    used_mask[indices] = True
    codes = (np.cumsum(used_mask, dtype=np.int32) - 1)[indices]
    null_mask = indices < 0 if used_mask[-1] else None
    dictionary = values.filter(used_mask[:-1])
    return pa.DictionaryArray.from_arrays(codes, dictionary, mask=null_mask, safe=False)


def build_constant_array(value: str, row_count: int) -> pa.Array:
    """Return `value` repeated `row_count` times."""
    return take_encoded(pa.array([value]), np.zeros(row_count, np.int32))
