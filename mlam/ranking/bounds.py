"""Upper bounds on the product of every query with every movie, from a much smaller product."""

from collections.abc import Callable, Iterator

import numpy as np
lazy import torch

from mlam.errors import SetupError
from mlam.model.vectors import LANES

# This many leading components are multiplied out. The rest are bounded by their norms.
_HEAD_SIZE = 23
# With fewer rows, changing the basis costs more than it saves.
_MIN_COMPRESSED_ROWS = 200
_BASIS_SAMPLE_ROWS = 2000
# Scores per block: small enough for the cache, with enough rows to keep the product efficient.
_BLOCK_SCORES = 1 << 19
_MIN_BLOCK_ROWS = 24


def require_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise SetupError("The setting device is cuda, but torch finds no GPU here.")
    return device


def iter_bound_blocks(
    rows: np.ndarray, columns: np.ndarray, device: str = "cpu"
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a first row's index, and a block that is at least `rows @ columns.T` but for rounding.

    Each block may overwrite the one before. Its columns are padded to a multiple of LANES.
    """
    if len(rows) >= _MIN_COMPRESSED_ROWS and rows.shape[1] > _HEAD_SIZE:
        row_basis, column_basis = _find_bases(rows[:_BASIS_SAMPLE_ROWS], columns)
        rows, columns = _compress(rows @ row_basis), _compress(columns @ column_basis)
    columns = np.pad(columns, ((0, -len(columns) % LANES), (0, 0)))
    step = min(max(_BLOCK_SCORES // max(len(columns), 1), _MIN_BLOCK_ROWS), max(len(rows), 1))
    multiply = _build_multiplier(columns, step, device)
    for start in range(0, len(rows), step):
        yield start, multiply(rows[start : start + step])


def _find_bases(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two float64 maps that preserve products, and put the largest components first."""
    row_moment, column_moment = (
        each.T @ each for each in (rows.astype(np.float64), columns.astype(np.float64))
    )
    ridge = 1e-6 * row_moment.diagonal().mean() + 1e-12
    factor = np.linalg.cholesky((row_moment + ridge * np.eye(len(row_moment))) / len(rows))
    values, vectors = np.linalg.eigh(factor.T @ column_moment @ factor / len(columns))
    # Both sides get equal variances, which makes the product of their norms smallest.
    scales = (values[::-1].clip(0) + 1e-9 * values[-1] + 1e-24) ** 0.25
    vectors = vectors[:, ::-1]
    return np.linalg.solve(factor.T, vectors) * scales, factor @ vectors / scales


def _compress(vectors: np.ndarray) -> np.ndarray:
    """Replace the trailing components by their norm, plus enough to cover float32 rounding."""
    head, tail = vectors[:, :_HEAD_SIZE], vectors[:, _HEAD_SIZE:]
    norms = np.sqrt(np.vecdot(tail, tail) + 1e-5 * np.vecdot(vectors, vectors))
    return np.column_stack([head, norms]).astype(np.float32)


def _build_multiplier(
    columns: np.ndarray, row_count: int, device: str
) -> Callable[[np.ndarray], np.ndarray]:
    if device == "cpu":
        out = np.empty((row_count, len(columns)), np.float32)
        return lambda rows: np.matmul(rows, columns.T, out=out[: len(rows)])
    right = torch.tensor(columns, device=require_device(device)).T
    return lambda rows: (torch.tensor(rows).to(right) @ right).cpu().numpy()
