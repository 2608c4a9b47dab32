"""Ragged arrays: row `r` holds `values[offsets[r]:offsets[r + 1]]`."""

import numpy as np


def build_offsets(counts: np.ndarray) -> np.ndarray:
    """Return [rows + 1] offsets for the row lengths `counts`."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def take_ragged(offsets: np.ndarray, row_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of the rows `row_indices`, and the indices of their values."""
    counts = offsets[row_indices + 1] - offsets[row_indices]
    result = build_offsets(counts)
    return result, np.repeat(offsets[row_indices] - result[:-1], counts) + np.arange(result[-1])


def filter_offsets(offsets: np.ndarray, value_mask: np.ndarray) -> np.ndarray:
    """Return the offsets after the values outside `value_mask` are removed."""
    return build_offsets(value_mask)[offsets]


def get_row_indices(offsets: np.ndarray) -> np.ndarray:
    """Return the row index of each value."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
