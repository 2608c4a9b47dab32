"""A low-rank ridge regression of each movie on the others.

It is what EASE computes, kept to the leading eigenvectors of the co-watch matrix. That matrix is
never formed.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from mlam.data.interactions import Interactions
from mlam.model.neighbors import compute_popularity_discount, compute_user_weights
from mlam.ranking.statistics import hash_users

# A movie's content counts as this many watches: nothing beside hundreds, most of what a few tell.
_CONTENT_WATCHES = 3
# `Hyperparameters.regularization` is a multiple of the eigenvalue at this index.
_REFERENCE_FACTOR = 24
_ITERATIONS = 6
_OVERSAMPLING = 32


@dataclass(frozen=True)
class Factors:
    movie_weights: np.ndarray
    eigenvalues: np.ndarray  # [rank], descending; 0 past the rank of the data
    basis: np.ndarray  # [movies, rank]; zero for a movie that nobody watched

    def compute_shrinkage_factors(self, regularization: float) -> np.ndarray:
        """Return, per factor, the share from 0 to 1 that `regularization` leaves of it."""
        positive = self.eigenvalues[self.eigenvalues > 0]
        penalty = regularization * positive[min(_REFERENCE_FACTOR, len(positive) // 4)]
        return self.eigenvalues / (self.eigenvalues + penalty)


class SparseProduct:
    """A sparse matrix that multiplies dense tensors on all cores, which SciPy's does not."""

    def __init__(self, matrix: sparse.sparray, device: str = "cpu") -> None:
        rows = sparse.csr_array(matrix)
        self.columns = torch.tensor(rows.indices, dtype=torch.int64, device=device)
        self.offsets = torch.tensor(rows.indptr[:-1], dtype=torch.int64, device=device)
        self.values = torch.tensor(rows.data, dtype=torch.float32, device=device)

    def __call__(self, dense: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns,
            dense.contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
        )


def order_movies(interactions: Interactions, content_sizes: np.ndarray) -> np.ndarray:
    """Return an order of the movies that does not depend on their ids, for seeded random draws."""
    hashes = (hash_users(interactions)[interactions.user_indices] * 2**24).round()
    sums = np.bincount(interactions.movie_indices, hashes, len(content_sizes))
    return np.lexsort((content_sizes, sums % 2**24))


def factorize(
    interactions: Interactions, content: sparse.csr_array, rank: int, seed: int, device: str = "cpu"
) -> Factors:
    """`content` is [movies, features]. Each feature joins the watches as one more user."""
    movie_count = content.shape[0]
    watcher_counts = np.bincount(interactions.movie_indices, minlength=movie_count)
    typical_count = watcher_counts[interactions.movie_indices].mean()
    movie_weights = compute_popularity_discount(watcher_counts) / compute_popularity_discount(
        typical_count
    )
    weights = compute_user_weights(interactions)
    order = order_movies(interactions, np.diff(content.indptr))
    watched = order[watcher_counts[order] > 0]
    content_mass = max((content[watched] ** 2).sum() / len(watched), 1e-9)
    content_weight = np.sqrt(_CONTENT_WATCHES * (weights**2).mean() / content_mass)
    stacked = sparse.vstack([interactions.matrix(movie_count, weights), content.T * content_weight])
    matrix = sparse.csr_array(stacked * movie_weights, dtype=np.float32)[:, watched]
    values, vectors = _find_leading_eigenvectors(matrix, rank, seed, device)
    basis = np.zeros((movie_count, rank), np.float32)
    # Scaled so that the average movie's embedding does not shrink as the catalog grows.
    basis[watched, : len(values)] = vectors * np.sqrt(len(watched))
    eigenvalues = np.pad(values.astype(np.float32), (0, rank - len(values)))
    return Factors(movie_weights.astype(np.float32), eigenvalues, basis)


def _find_leading_eigenvectors(
    matrix: sparse.csr_array, rank: int, seed: int, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Of `matrix.T @ matrix`, by subspace iteration.

    scikit-learn's randomized_svd would multiply on one core, and factorize a matrix with a row
    for every user at each step.
    """
    rows, columns = SparseProduct(matrix, device), SparseProduct(matrix.T, device)
    size = min(rank + _OVERSAMPLING, *matrix.shape)
    image = torch.randn(matrix.shape[1], size, generator=torch.Generator().manual_seed(seed))
    image, basis, shift = image.to(device), torch.zeros_like(image, device=device), 0.0
    for _ in range(_ITERATIONS):
        # Centering the unwanted eigenvalues on zero about doubles the rate of convergence.
        basis = torch.linalg.qr(image - shift * basis).Q
        image = columns(rows(basis))
        shift = torch.linalg.eigvalsh(basis.T @ image)[0].item() / 2
    values, rotation = torch.linalg.eigh((basis.T @ image).double())
    kept = torch.nonzero(values > 1e-5 * values[-1])[:, 0].flip(0)[:rank]
    return values[kept].cpu().numpy(), (basis @ rotation[:, kept].float()).cpu().numpy()
