"""NDCG@10 and tail NDCG@10 at the cuts of accuracy.py with one signal removed, and no retraining.

python benchmarks/ablation.py DIRECTORY
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import PROTOCOLS, build_forward_fold, measure_methods
from real_data import load_directory

from mlam.evaluation.evaluator import NDCG, TAIL_NDCG
from mlam.evaluation.folds import Fold
from mlam.evaluation.model_ranker import ModelRanker, train_fold_model
from mlam.evaluation.rankers import Method
from mlam.model import layout
from mlam.model.parameters import Model

SPARSE = layout.FIRST_SPARSE_GATE
CLOSED_GATES = {
    "No exact matches": [
        SPARSE + layout.STORY_MATCH,
        SPARSE + layout.CAST_MATCH,
        layout.TAG_MATCH_GATE,
    ],
    "No co-watch neighbours or successors": [SPARSE + layout.CO_WATCH, SPARSE + layout.SUCCESSOR],
    "No towers or low-rank product": list(range(layout.AUDIENCE_GATE + 1)),
}


def iter_variants(model: Model) -> Iterator[tuple[str, Model]]:
    gates = model.gates
    yield "The default", model
    filter_map = model.filter_map.copy()
    filter_map[:, : layout.MOVIE * model.embedding_size] = 0
    yield "No personal attention", replace(model, filter_map=filter_map)
    for name, columns in CLOSED_GATES.items():
        bias = gates.movie_bias.copy()
        bias[columns] = -100
        yield name, replace(model, gates=gates._replace(movie_bias=bias))
    flat = gates._replace(
        trend_weights=0 * gates.trend_weights, output_weights=0 * gates.output_weights
    )
    yield "No trend", replace(model, gates=flat)


def fit_variant(fold: Fold, index: int) -> ModelRanker:
    return ModelRanker.from_model(
        fold, list(iter_variants(fold.get_cached(train_fold_model)))[index][1]
    )


def main(directory: Path) -> None:
    context, interactions = load_directory(directory)
    cuts, days = PROTOCOLS[directory.name]
    times = np.nanquantile(interactions.first_times, cuts)
    folds = [build_forward_fold(context, interactions, time, days) for time in times]
    for index, (name, _) in enumerate(iter_variants(folds[0].get_cached(train_fold_model))):
        result = measure_methods(folds, [Method(name, fit_variant, [{"index": index}])])[name]
        print(f"| {name} | {result[NDCG]:.4f}, {result[TAIL_NDCG]:.4f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
