import numpy as np

from mlam.ranking.diversity import rerank_for_diversity


def test_rerank_demotes_a_near_duplicate_and_keeps_padding():
    embeddings = np.array([[1, 0], [1, 0], [0, 1], [-1, 0]], np.float32)
    pools = np.array([[0, 1, 2, 3], [1, 0, -1, -1], [-1, -1, -1, -1]], np.int32)
    scores = np.where(pools >= 0, np.array([3, 2.9, 2.5, 0], np.float32), -np.inf)
    assert rerank_for_diversity(embeddings, pools, scores, 3, 0.5).tolist() == [
        [0, 2, 1],
        [1, 0, -1],
        [-1, -1, -1],
    ]
    assert rerank_for_diversity(embeddings, pools, scores, 3, 0.01)[0].tolist() == [0, 1, 2]
