"""In its linear range the network is a regression on these features, which has a closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from mlam.data.catalog import Catalog, Vocabulary
from mlam.model.layout import TOWERS
from mlam.model.matches import compute_idf, count_movies
from mlam.training.factorization import SparseProduct
from mlam.training.word_vectors import WordVectors

# For the story, cast and tag towers: the power of their size that multiplies their mean, and the
# norm of their features for a typical movie, which sets how far the regression trusts them.
GAIN_POWERS = (0.7, 0.8, 0.4)
_TOWER_NORMS = (1.0, 0.6, 0.7)
_PRETRAINED_NORM = 0.7
# In a catalog of this size or more, a token needs two movies before it says anything general.
_MIN_LARGE_CATALOG = 100


def learn_vocabulary(
    parsed_catalog: Catalog, movie_mask: np.ndarray, min_movies: int = 2
) -> Vocabulary:
    """Return the tokens that `min_movies` of the movies in `movie_mask` have, but no stop words."""
    min_movies = min_movies if movie_mask.sum() >= _MIN_LARGE_CATALOG else 1
    frequencies = (
        count_movies(counts[movie_mask]) for counts in build_count_matrices(parsed_catalog)
    )
    words, cast, tags = (
        [keys[index] for index in np.flatnonzero(frequency >= min_movies)]
        for keys, frequency in zip(parsed_catalog.vocabulary, frequencies, strict=True)
    )
    words = [word for word in words if word not in ENGLISH_STOP_WORDS]
    return Vocabulary([word for word in words if len(word) > 1 or not word.isascii()], cast, tags)


def build_count_matrices(catalog: Catalog) -> list[sparse.csr_array]:
    """Return each tower's [movies, vocabulary] token counts."""
    return [catalog.count_tokens(tower) for tower in range(TOWERS)]


@dataclass(frozen=True)
class ContentFeatures:
    catalog: Catalog
    matrix: sparse.csr_array  # [movies, tokens]: each token's weight in its movie, times its scale
    scales: np.ndarray
    pretrained: np.ndarray  # [tokens, any]: shared directions, zero outside the words

    @classmethod
    def from_catalog(cls, parsed_catalog: Catalog, word_vectors: WordVectors | None) -> Self:
        movie_mask = np.ones(len(parsed_catalog), bool)
        vocabulary = learn_vocabulary(parsed_catalog, movie_mask, 1 if word_vectors else 2)
        catalog, blocks, scales = parsed_catalog.with_vocabulary(vocabulary), [], []
        for tower, counts in enumerate(build_count_matrices(catalog)):
            scale = np.ones(counts.shape[1]) if tower == 2 else compute_idf(counts)
            gains = np.maximum(counts.sum(1), 1) ** (GAIN_POWERS[tower] - 1)
            block = sparse.csr_array(counts * gains[:, None] * scale)
            factor = _TOWER_NORMS[tower] / _compute_typical_norm((block**2).sum(1))
            blocks.append(block * factor)
            scales.append(scale * factor)
        matrix = sparse.csr_array(sparse.hstack(blocks), dtype=np.float32)
        pretrained = np.zeros((matrix.shape[1], 0), np.float32)
        if word_vectors:
            table = word_vectors(catalog.vocabulary.words)
            pretrained = np.pad(table, ((0, matrix.shape[1] - len(table)), (0, 0)))
            pretrained *= _PRETRAINED_NORM / _compute_typical_norm(
                ((matrix @ pretrained) ** 2).sum(1)
            )
        return cls(catalog, matrix, np.concatenate(scales), pretrained)

    def regress(
        self, movie_mask: np.ndarray, targets: np.ndarray, regularization: float
    ) -> np.ndarray:
        """Return [tokens, targets] ridge coefficients, by conjugate gradients on the dual."""
        rows, columns = (
            SparseProduct(self.matrix[movie_mask]),
            SparseProduct(self.matrix[movie_mask].T),
        )
        shared = torch.from_numpy(self.pretrained)
        if not len(shared):
            return np.zeros((0, targets.shape[1]), np.float32)

        def compute_coefficients(dual: torch.Tensor) -> torch.Tensor:
            own = columns(dual)
            return own.addmm_(shared, shared.T @ own) if shared.numel() else own

        residual = torch.tensor(targets[movie_mask])
        dual, direction = torch.zeros_like(residual), residual.clone()
        error = initial_error = residual.square().sum(0)
        for _ in range(200):
            if (error <= 1e-4 * initial_error).all():
                break
            image = rows(compute_coefficients(direction)) + regularization * direction
            step = error / (direction * image).sum(0).clamp(min=1e-30)
            dual += step * direction
            residual -= step * image
            error, last_error = residual.square().sum(0), error
            direction = residual + error / last_error.clamp(min=1e-30) * direction
        return compute_coefficients(dual).numpy()

    def build_embedding_tables(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """Return the word, cast and tag embeddings that make the network compute the regression."""
        sizes = [len(keys) for keys in self.catalog.vocabulary]
        embeddings = (coefficients * self.scales[:, None]).astype(np.float32)
        return np.split(embeddings, np.cumsum(sizes)[:-1])


def _compute_typical_norm(squared_norms: np.ndarray) -> float:
    positive = squared_norms[squared_norms > 0]
    return float(np.sqrt(positive.mean())) if len(positive) else 1.0
