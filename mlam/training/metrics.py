"""Accuracy of ranked lists. `lists` is [users, K] movie indices, padded with -1."""

import numpy as np

from mlam.data.interactions import Interactions


def find_hits(lists: np.ndarray, test: Interactions) -> np.ndarray:
    """Return [users, K]: whether the user watched the listed movie in `test`."""
    return test.has(np.arange(len(lists))[:, None], lists) & (lists >= 0)


def compute_accuracy(
    hits: np.ndarray, positive_counts: np.ndarray, k: int
) -> dict[str, np.ndarray]:
    """Return NDCG, recall, MAP and MRR at `k`, each [users]."""
    hits = np.pad(hits[:, :k], ((0, 0), (0, max(k - hits.shape[1], 0))))
    ranks = np.arange(1, k + 1)
    discounts, max_hits = 1 / np.log2(ranks + 1), np.clip(positive_counts, 1, k)
    return {
        "ndcg": hits @ discounts / discounts.cumsum()[max_hits - 1],
        "recall": hits.sum(1) / np.maximum(positive_counts, 1),
        "map": (hits * hits.cumsum(1) / ranks).sum(1) / max_hits,
        "mrr": (hits / ranks).max(1),
    }


def compute_ndcg(lists: np.ndarray, test: Interactions, k: int = 10) -> np.ndarray:
    """Return [users] NDCG at `k`."""
    return compute_accuracy(find_hits(lists, test), test.counts, k)["ndcg"]


def compute_exposure(lists: np.ndarray) -> np.ndarray:
    """Return, per movie index, the share of the lists that hold it."""
    return np.bincount(lists[lists >= 0], minlength=1) / max(len(lists), 1)


def compute_overlap(lists: np.ndarray) -> float:
    """Return the mean number of movies that two users' lists share. Lower is more personal."""
    return float((compute_exposure(lists) ** 2).sum())
