"""Tables 2 and 3 of the MLAM paper, under its own protocol, beside the published figures.

python benchmarks/paper_tables.py DIRECTORY [WORD_VECTORS]

DIRECTORY is named ml-1m and holds MovieLens 1M as movies.parquet and watches.parquet.
The word vectors are a GloVe file, or by default a small encoder's.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from real_data import load_directory
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from mlam.evaluation.folds import Fold, iter_folds
from mlam.evaluation.model_ranker import ModelRanker
from mlam.evaluation.rankers import DenseRanker, Ranker
from mlam.evaluation.sampled import SampledPools
from mlam.training.content_regression import build_count_matrices

METRICS = ("map_at_5", "map_at_20", "mrr_at_5", "mrr_at_20")
# From Hu, Jian, Cao and Chen (IJCAI 2018), in the order of METRICS.
PUBLISHED_RESULTS = {
    "released": {
        "CENTROID": (0.1738, 0.1481, 0.0763, 0.0958),
        "CTR": (0.1226, 0.1069, 0.0514, 0.0692),
        "CWER": (0.1666, 0.1580, 0.0798, 0.1089),
        "MLAM-C": (0.4243, 0.3963, 0.2118, 0.2398),
        "MLAM-S": (0.3816, 0.3451, 0.1822, 0.2093),
        "MLAM": (0.4252, 0.3997, 0.2187, 0.2464),
    },
    "new": {
        "CENTROID": (0.2381, 0.2409, 0.1623, 0.1900),
        "CTR": (0.1056, 0.1374, 0.0798, 0.1089),
        "CWER": (0.1971, 0.2346, 0.1461, 0.1801),
        "MLAM-C": (0.1817, 0.1664, 0.1132, 0.1370),
        "MLAM-S": (0.3001, 0.3059, 0.2091, 0.2371),
        "MLAM": (0.2573, 0.2671, 0.1794, 0.2090),
    },
}


def build_story_features(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Return each movie's word counts, and the centroid of its words' vectors."""
    parsed_catalog, vectors = fold.context.parsed_catalog, fold.context.word_vectors
    assert vectors
    words = parsed_catalog.vocabulary.words
    indices = [
        i for i, word in enumerate(words) if len(word) > 1 and word not in ENGLISH_STOP_WORDS
    ]
    counts = build_count_matrices(parsed_catalog)[0][:, indices]
    return counts, normalize(counts @ vectors([words[index] for index in indices]))


def fit_centroid(fold: Fold) -> DenseRanker:
    centroids = fold.get_cached(build_story_features)[1]
    return DenseRanker(
        fold, lambda indices: fold.matrix[indices] @ centroids @ centroids[fold.candidates].T
    )


def fit_user_regression(fold: Fold, features: np.ndarray) -> DenseRanker:
    watched_features = features * (fold.watcher_counts > 0)[:, None]
    weights = np.linalg.solve(
        watched_features.T @ watched_features + np.eye(watched_features.shape[1]),
        features[fold.candidates].T,
    )
    return DenseRanker(fold, lambda indices: fold.matrix[indices] @ watched_features @ weights)


def fit_ctr(fold: Fold) -> DenseRanker:
    topics = LatentDirichletAllocation(50, random_state=0).fit_transform(
        fold.get_cached(build_story_features)[0]
    )
    return fit_user_regression(fold, topics)


def fit_cwer(fold: Fold) -> DenseRanker:
    return fit_user_regression(fold, fold.get_cached(build_story_features)[1])


def fit_paper_preset(fold: Fold, towers: list[str]) -> ModelRanker:
    settings = fold.context.settings
    changes = {
        "train": settings.train.model_copy(update={"preset": "paper"}),
        "paper": settings.paper.model_copy(update={"towers": towers}),
    }
    context = replace(fold.context, settings=settings.model_copy(update=changes))
    return ModelRanker.from_fold(replace(fold, context=context))


def fit_default_preset(fold: Fold) -> ModelRanker:
    return ModelRanker.from_fold(replace(fold, context=replace(fold.context, word_vectors=None)))


METHODS: dict[str, Callable[[Fold], Ranker]] = {
    "CENTROID": fit_centroid,
    "CTR": fit_ctr,
    "CWER": fit_cwer,
    "MLAM-C": partial(fit_paper_preset, towers=["cast"]),
    "MLAM-S": partial(fit_paper_preset, towers=["story"]),
    "MLAM": partial(fit_paper_preset, towers=["story", "cast"]),
    "mlam's default": fit_default_preset,
}


def main(directory: str, vectors: str = "hf:sentence-transformers/all-MiniLM-L6-v2") -> None:
    context, interactions = load_directory(directory, [f"train.word_vectors={vectors}"])
    for split, published in PUBLISHED_RESULTS.items():
        fold = next(iter_folds(context, split, interactions))
        pools = SampledPools.from_fold(fold)
        print(f"\n| {split} | MAP@5 | MAP@20 | MRR@5 | MRR@20 |\n|---|---|---|---|---|")
        for name, fit in METHODS.items():
            user_indices = fold.test_user_indices[pools.row_indices]
            metrics = pools.compute_metrics(
                fit(fold).score_pairs(user_indices, pools.movie_indices)
            )
            suffixes = [f" ({value:.3f})" for value in published.get(name, ())] or [""] * len(
                METRICS
            )
            cells = (
                f"{metrics[m].mean():.3f}{text}" for m, text in zip(METRICS, suffixes, strict=True)
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
