import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlam.model.sparse import multiply_top_k, prune_rows


@settings(max_examples=20, deadline=None, derandomize=True)
@given(size=st.integers(1, 30), count=st.integers(1, 8), seed=st.integers(0, 99))
def test_multiply_top_k_keeps_the_largest_of_the_dense_product(size, count, seed):
    matrix = sparse.random_array((size, 12), density=0.3, rng=seed, format="csr")
    norms = np.random.default_rng(seed).random(size) + 0.5
    expected = (matrix @ matrix.T).toarray() / (np.outer(norms, norms) + 2) * (1 - np.eye(size))
    expected[np.argsort(np.argsort(-expected)) >= count] = 0
    actual = multiply_top_k(matrix, matrix.T, count, norms, 2).toarray()
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_prune_rows_drops_every_value_tied_at_the_cutoff():
    pruned = prune_rows(sparse.csr_array([[3.0, 2, 2, 1], [0, 1, 1, 0]]), 2)
    assert pruned.toarray().tolist() == [[3, 0, 0, 0], [0, 1, 1, 0]]
