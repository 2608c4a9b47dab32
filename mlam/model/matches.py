"""Exact matches of tokens between movies, derived from each night's catalog."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.data.ragged import get_row_indices
from mlam.model.sparse import prune_rows

# A movie is matched on this many of its words, and of its people: those with the highest TF-IDF.
MATCH_TOKENS = 24
# A word, or a person, links at most this many movies, which bounds the cost of a history.
_MAX_MOVIES_PER_TOKEN = (48, 128)


class TokenMatches(NamedTuple):
    """The TF-IDF of one tower's tokens. The product of two rows is the movies' match."""

    matrix: sparse.csr_array  # [movies, vocabulary], pruned
    slots: np.ndarray  # per catalog token: its index within its movie's row, or -1
    shares: np.ndarray  # per catalog token: 1 / its occurrences in the movie

    @classmethod
    def from_catalog(cls, catalog: Catalog, tower: int) -> Self:
        """`tower` is 0 for the story and 1 for the cast."""
        counts = catalog.count_tokens(tower)
        weights = compute_tf_idf(counts)
        weights.data *= (count_movies(counts) > 1)[weights.indices]
        pruned = prune_rows(prune_rows(weights, MATCH_TOKENS).T, _MAX_MOVIES_PER_TOKEN[tower])
        matrix = sparse.csr_array(pruned.T)
        entries = get_row_indices(catalog.offsets[tower]), catalog.token_indices[tower]
        if not len(entries[0]):
            return cls(matrix, np.zeros(0, np.int8), np.zeros(0, np.float32))
        numbers = np.arange(matrix.nnz) - matrix.indptr[get_row_indices(matrix.indptr)] + 1
        numbered = sparse.csr_array((numbers, matrix.indices, matrix.indptr), matrix.shape)
        return cls(matrix, numbered[entries].astype(np.int8) - 1, 1 / counts[entries])


def count_movies(counts: sparse.csr_array) -> np.ndarray:
    """Return the document frequency of each column of [movies, vocabulary] `counts`."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def compute_idf(counts: sparse.csr_array) -> np.ndarray:
    return 1 + np.log((1 + counts.shape[0]) / (1 + count_movies(counts)))


def compute_tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Return sublinear TF-IDF with rows of unit length."""
    values = (1 + np.log(counts.data)) * compute_idf(counts)[counts.indices]
    row_indices = get_row_indices(counts.indptr)
    values /= np.sqrt(np.bincount(row_indices, values**2))[row_indices]
    return sparse.csr_array(
        (values.astype(np.float32), counts.indices, counts.indptr), counts.shape
    )
