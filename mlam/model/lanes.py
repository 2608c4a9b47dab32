"""Elementary operations on work arrays whose last axis is LANES users or pairs."""

import numpy as np

from mlam.model.compilation import compiled_inline, compiled_without_allocation, prefetch
from mlam.model.vectors import Vector, broadcast, load, maximum, minimum, sqrt, store

F32 = np.float32


@compiled_inline
def compute_attention_weight(logit: Vector, alpha: np.float32) -> Vector:
    """exp(isr(logit)). With α ≥ 1 the exponent is within ±1, where a short series is exact."""
    x = logit / sqrt(1 + alpha * logit * logit)
    series = broadcast(1)
    for term in range(9, 0, -1):
        series = 1 + series * (x * (1 / term))
    return series


@compiled_inline
def compute_tanh_slope(x: Vector) -> Vector:
    """tanh(x) / x, from Lambert's continued fraction at x / 2 and the doubling rule."""
    square = minimum(x * x, 81) * 0.25
    top = 135135 + square * (17325 + square * (378 + square))
    bottom = 135135 + square * (62370 + square * (3150 + square * 28))
    return 9 * top * bottom / ((bottom * bottom + square * top * top) * maximum(abs(x), 9))


@compiled_without_allocation
def apply_softmax(logits: np.ndarray, alpha: np.float32, prior: np.ndarray) -> None:
    """Turn [items, LANES] `logits` into attention. `prior` ([items] or more) weights each item."""
    total = broadcast(0)
    for i in range(len(logits)):
        weight = compute_attention_weight(load(logits, i), alpha) * prior[i]
        store(logits, i, weight)
        total += weight
    scale = 1 / total
    for i in range(len(logits)):
        store(logits, i, load(logits, i) * scale)


@compiled_without_allocation
def apply_tanh(hidden: np.ndarray, shifts: np.ndarray, slopes: np.ndarray) -> None:
    """Replace [size, LANES] `hidden` by tanh(hidden + shifts), and fill `slopes`."""
    for k in range(len(hidden)):
        value = load(hidden, k) + shifts[k]
        slope = compute_tanh_slope(value)
        store(slopes, k, slope)
        store(hidden, k, value * slope)


@compiled_inline
def dot_lanes(left: np.ndarray, right: np.ndarray) -> Vector:
    """Return the sum over the rows of `left * right`, which are [size, LANES]."""
    total = broadcast(0)
    for k in range(len(left)):
        total += load(left, k) * load(right, k)
    return total


@compiled_without_allocation
def multiply_lanes(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to `left @ right`, for [rows, size] and [size, LANES]. BLAS is slow this small."""
    last = np.uint64(len(left) - 1)
    # Four independent sums keep the multipliers busy. Rows past the last one repeat it.
    for row in range(0, len(left), 4):
        a, b = np.uint64(row), min(np.uint64(row + 1), last)
        c, d = min(np.uint64(row + 2), last), min(np.uint64(row + 3), last)
        sum_a, sum_b, sum_c, sum_d = broadcast(0), broadcast(0), broadcast(0), broadcast(0)
        for k in range(np.uint64(left.shape[1])):
            vector = load(right, k)
            sum_a += left[a, k] * vector
            sum_b += left[b, k] * vector
            sum_c += left[c, k] * vector
            sum_d += left[d, k] * vector
        store(out, a, sum_a)
        store(out, b, sum_b)
        store(out, c, sum_c)
        store(out, d, sum_d)


@compiled_without_allocation
def gather_lanes(table: np.ndarray, row_indices: np.ndarray, out: np.ndarray) -> None:
    """Copy the first `len(out)` values of up to LANES rows of `table` to the lanes of `out`."""
    for lane in range(np.uint64(len(row_indices))):
        row = np.uint64(row_indices[lane])
        for k in range(np.uint64(len(out))):
            out[k, lane] = table[row, k]


@compiled_without_allocation
def prefetch_rows(table: np.ndarray, row_indices: np.ndarray) -> None:
    for row in row_indices:
        for k in range(0, table.shape[1], 16):  # 64 bytes
            prefetch(table, np.int64(row) * table.shape[1] + k)
