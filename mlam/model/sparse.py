"""Compiled products of sparse rows and of row pairs."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlam.data.ragged import filter_offsets
from mlam.model.compilation import compiled, compiled_without_allocation


class SparseRows(NamedTuple):
    """A CSR matrix as compiled code takes it. Unsigned indices spare it a test for negatives."""

    offsets: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: sparse.sparray) -> Self:
        rows = sparse.csr_array(matrix)
        indices = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
        return cls(
            rows.indptr.astype(np.uint64), indices, np.require(rows.data, np.float32, ["C", "W"])
        )

    def filter(self, entry_mask: np.ndarray) -> SparseRows:
        offsets = filter_offsets(self.offsets, entry_mask).astype(np.uint64)
        return SparseRows(offsets, self.indices[entry_mask], self.values[entry_mask])


def prune_rows(matrix: sparse.sparray, count: int) -> sparse.csr_array:
    """Keep each row's `count` largest values. Values tied at the cutoff are all dropped."""
    pruned = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    _zero_small_values(SparseRows.from_matrix(pruned), count)
    pruned.eliminate_zeros()
    return pruned


def multiply_top_k(
    left: sparse.sparray,
    right: sparse.sparray,
    count: int,
    norms: np.ndarray | None = None,
    shrinkage: float = 0,
) -> sparse.csr_array:
    """Return `prune_rows` of the square product `left @ right` without its diagonal.

    Entry (i, j) is divided by `norms[i] * norms[j] + shrinkage`. Values must be positive. The
    whole product is never held.
    """
    size = left.shape[0]
    norms = np.ones(size) if norms is None else norms
    indices, values = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)
    factors = SparseRows.from_matrix(left), SparseRows.from_matrix(right)
    _multiply_top_k(*factors, norms.astype(np.float32), np.float32(shrinkage), indices, values)
    offsets = np.arange(size + 1, dtype=np.int32) * count
    product = sparse.csr_array((values.ravel(), indices.ravel(), offsets), (size, size))
    product.eliminate_zeros()
    return product.sorted_indices()


def compute_pair_products(
    left: np.ndarray, right: np.ndarray, left_indices: np.ndarray, right_indices: np.ndarray
) -> np.ndarray:
    """Return `left[i] · right[j]` for each pair of indices."""
    left, right = (np.require(rows, np.float32, ["C", "W"]) for rows in (left, right))
    return _multiply_pairs(
        left, right, left_indices.astype(np.int32), right_indices.astype(np.int32)
    )


@compiled_without_allocation
def dot_rows(left: np.ndarray, left_index: int, right: np.ndarray, right_index: int) -> np.float32:
    """Takes whole arrays, because slicing out the rows would cost more than multiplying them."""
    total = np.float32(0)
    for k in range(left.shape[1]):
        total += left[left_index, k] * right[right_index, k]
    return total


@compiled
def _multiply_pairs(
    left: np.ndarray, right: np.ndarray, left_indices: np.ndarray, right_indices: np.ndarray
) -> np.ndarray:
    products = np.empty(len(left_indices), np.float32)
    for pair in range(len(products)):
        products[pair] = dot_rows(left, left_indices[pair], right, right_indices[pair])
    return products


@compiled
def _find_cutoff(values: np.ndarray, count: int) -> np.float32:
    """Return the value that at most `count` values exceed, raised so rounding breaks no tie."""
    if len(values) <= count:
        return np.float32(0)
    largest = np.zeros(count + 1, np.float32)  # descending
    for value in values:
        index = count
        if value > largest[index]:
            while index and largest[index - 1] < value:
                largest[index] = largest[index - 1]
                index -= 1
            largest[index] = value
    return np.float32(largest[count] * 1.00001)


@compiled
def _zero_small_values(rows: SparseRows, count: int) -> None:
    for row in range(len(rows.offsets) - 1):
        values = rows.values[rows.offsets[row] : rows.offsets[row + 1]]
        cutoff = _find_cutoff(values, count)
        for index in range(len(values)):
            if values[index] <= cutoff:
                values[index] = 0


@compiled
def _multiply_top_k(
    left: SparseRows,
    right: SparseRows,
    norms: np.ndarray,
    shrinkage: np.float32,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    sums, scaled = np.zeros(len(norms), np.float32), np.empty(len(norms), np.float32)
    columns = np.empty(len(norms) + 1, np.uint32)
    for row in range(len(indices)):
        column_count = 0
        for entry in range(left.offsets[row], left.offsets[row + 1]):
            middle, weight = left.indices[entry], left.values[entry]
            for other in range(right.offsets[middle], right.offsets[middle + 1]):
                column = right.indices[other]
                columns[column_count] = column
                column_count += sums[column] == 0
                sums[column] += weight * right.values[other]
        for index in range(column_count):
            column = columns[index]
            scaled[index] = (
                sums[column] / (norms[row] * norms[column] + shrinkage) * (column != row)
            )
            sums[column] = 0
        cutoff, kept = _find_cutoff(scaled[:column_count], indices.shape[1]), 0
        for index in range(column_count):
            if scaled[index] > cutoff:
                indices[row, kept], values[row, kept] = columns[index], scaled[index]
                kept += 1
