"""NDCG@10 and tail NDCG@10 of MLAM and the baselines on one data set, without Spark.

python benchmarks/accuracy.py DIRECTORY [--cuts 0.8 0.9] [--days 14] [--run forward stale ...]

DIRECTORY holds movies.parquet and watches.parquet. The measurements of --run:

forward     Cuts in time. The candidates are the movies watched before the cut, and up to 4,000
            users with watches on both sides are measured. Baselines get their best setting for
            each metric on the test data.
stale       The same cuts, with a model trained --stale-days earlier against a fresh one.
relabel     The share of top-10 rows that retraining keeps after all ids are permuted.
released, new, next, replay     The splits of `mlam evaluate`.
report      "Does content matter?" on the last cut, released and new, without Spark ALS. The page
            goes to --page.
"""

import argparse
import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from real_data import build_context, read_tables

from mlam.commands import evaluate_results
from mlam.data.ids import find_indices
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.evaluation.baselines import BASELINES
from mlam.evaluation.baselines.als import SPARK_ALS
from mlam.evaluation.evaluator import CATALOGUE, NDCG, TAIL_NDCG, K, evaluate_methods
from mlam.evaluation.folds import (
    NEW_REPETITIONS,
    EvaluationContext,
    Fold,
    iter_folds,
    sample_evenly,
)
from mlam.evaluation.model_ranker import MLAM, ModelRanker, train_fold_model
from mlam.evaluation.rankers import Method
from mlam.evaluation.report.findings import REPORT_METHODS, RETAINED_METHODS, build_findings
from mlam.evaluation.report.page import render_page
from mlam.training.splits import Split, split_at_time

# By directory name: the quantiles of the cuts, and the days held out after each.
PROTOCOLS = {
    "movietweetings": ((0.8, 0.9), 14),
    "steam": ((0.85, 0.93), 30),
    "ml-1m": ((0.85, 0.93, 0.97), 30),
}
COLUMNS = (NDCG, TAIL_NDCG, "overlap", "coverage", "top_share")
MEASUREMENTS = ("forward", "stale", "relabel", "released", "new", "next", "replay", "report")

type Results = dict[str, dict[str, Any]]  # by method, then by metric


def build_forward_fold(
    context: EvaluationContext, interactions: Interactions, cutoff_time: float, days: float
) -> Fold:
    split = split_at_time(interactions, cutoff_time, days)
    return Fold.from_split(context, "forward", split).restrict_to(
        np.unique(split.train.movie_indices)
    )


def measure_methods(folds: Sequence[Fold], methods: Sequence[Method]) -> Results:
    results = evaluate_methods(folds, (), methods, [train_fold_model]).methods
    return {
        name: {metric: estimate.value for metric, estimate in result.estimates[CATALOGUE].items()}
        | {"settings": "; ".join(filter(None, dict.fromkeys(result[1:])))}
        for name, result in results.items()
    }


def measure_baselines(folds: Sequence[Fold], cache_directory: Path | None) -> Results:
    """The cache key covers the folds' watches and the baselines' settings, not their code."""
    methods = [method for method in BASELINES[folds[0].split_name] if method is not SPARK_ALS]
    if not cache_directory:
        return measure_methods(folds, methods)
    digest = hashlib.sha256(repr([(method.name, method.settings) for method in methods]).encode())
    for fold in folds:
        for array in fold.train.movie_indices, fold.expected.movie_indices, fold.candidates:
            digest.update(array.tobytes())
    path = cache_directory / f"{digest.hexdigest()[:16]}.json"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure_methods(folds, methods)))
    return dict(json.loads(path.read_text()))


def print_comparison(title: str, folds: Sequence[Fold], options: argparse.Namespace) -> None:
    baselines = {} if options.only == "mlam" else measure_baselines(folds, options.cache)
    start_time = time.process_time()
    model = {} if options.only == "baselines" else measure_methods(folds, [MLAM])
    user_counts = [len(fold.test_user_indices) for fold in folds]
    print(f"\n{title}; test users {user_counts}\n")
    print_results(model | baselines)
    if model:
        print(f"\nMLAM took {time.process_time() - start_time:.0f} s of CPU.")
    for metric in NDCG, TAIL_NDCG:
        if model and baselines and metric in model[MLAM.name]:
            best = max(result[metric] for result in baselines.values())
            print(f"{metric}: {model[MLAM.name][metric] / best:.2f} times the best baseline")


def print_results(results: Results) -> None:
    print(f"| method | {' | '.join(COLUMNS)} | settings |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name, result in results.items():
        cells = (f"{result[metric]:.4f}" if metric in result else "" for metric in COLUMNS)
        print(f"| {name} | {' | '.join(cells)} | {result['settings']} |", flush=True)


def print_staleness(folds: Sequence[Fold], interactions: Interactions, stale_days: float) -> None:
    """Both models score with all the watches before the cut."""
    stale_folds = []
    for fold in folds:
        training_time = fold.train.newest_time - stale_days * SECONDS_PER_DAY
        training_fold = build_forward_fold(fold.context, interactions, training_time, stale_days)
        stale_folds.append(replace(fold, training_fold=training_fold, cache={}))
    fresh, stale = (measure_methods(each, [MLAM])[MLAM.name] for each in (folds, stale_folds))
    print()
    print_results({"fresh": fresh, f"{stale_days:g} days old": stale})
    print(f"\nThe older model keeps {stale[NDCG] / fresh[NDCG]:.1%} of the NDCG.")


def print_stability(movies: pa.Table, watches: pa.Table, overrides: Sequence[str]) -> None:
    """Train on all the watches twice, the second time with user and movie ids permuted."""
    rng = np.random.default_rng(0)
    original_ids = {
        name: pc.unique(table[name]) for table, name in ((movies, "movie_id"), (watches, "user_id"))
    }
    permuted_ids = {name: ids.take(rng.permutation(len(ids))) for name, ids in original_ids.items()}
    sample = sample_evenly(np.arange(len(original_ids["user_id"])), 4000)

    def rank_sample(ids: dict[str, pa.Array]) -> np.ndarray:
        """Return [sample, K] indices into the original movie ids."""
        tables = [movies, watches]
        for index, name in (0, "movie_id"), (1, "movie_id"), (1, "user_id"):
            table = tables[index]
            column = ids[name].take(pc.index_in(table[name], original_ids[name]))
            tables[index] = table.set_column(table.column_names.index(name), name, column)
        context, interactions = build_context(tables[0], tables[1], overrides)
        fold = Fold.from_split(context, "forward", Split(interactions, interactions))
        user_indices = find_indices(ids["user_id"].take(sample), interactions.user_ids)
        order = np.argsort(user_indices)
        lists = ModelRanker.from_fold(fold).rank_movies(user_indices[order], K)[np.argsort(order)]
        return find_indices(context.parsed_catalog.ids, ids["movie_id"])[lists]

    before, after = rank_sample(original_ids), rank_sample(permuted_ids)
    kept_share = (before[:, :, None] == after[:, None]).any(2).mean()
    print(
        f"\nRetraining with permuted ids keeps {kept_share:.1%} of the rows, "
        f"{(before == after).mean():.1%} at the same rank."
    )


def print_report(
    forward_fold: Fold, interactions: Interactions, repetitions: int, path: Path | None
) -> None:
    context = forward_fold.context
    folds = {
        "forward": [forward_fold],
        "released": list(iter_folds(context, "released", interactions)),
        "new": list(islice(iter_folds(context, "new", interactions), repetitions)),
    }
    results = {}
    for name, split_folds in folds.items():
        methods = [MLAM, *(method for method in BASELINES[name] if method is not SPARK_ALS)]
        retained = RETAINED_METHODS.get(name, ())
        results[name] = evaluate_methods(split_folds, methods, REPORT_METHODS[name], retained)
        evaluate_results.print_results(name, list(results[name].iter_rows()))
    findings = build_findings(results)
    for row in findings.rows:
        print(f"{row.split}, {row.protocol}, {row.method}: {row.estimate:.3f}")
    evaluate_results.print_findings(findings)
    if path:
        path.write_text(render_page(findings), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--run", nargs="+", choices=MEASUREMENTS, default=["forward"])
    parser.add_argument("--cuts", nargs="+", type=float, help="quantiles of the watches' times")
    parser.add_argument("--days", type=float, help="days held out after each cut")
    parser.add_argument("--stale-days", type=float, default=14)
    parser.add_argument("--repetitions", type=int, default=NEW_REPETITIONS, help="of the new split")
    parser.add_argument("--only", choices=["mlam", "baselines"])
    parser.add_argument("--cache", type=Path, help="a directory for the baselines' results")
    parser.add_argument("--page", type=Path, help="where to write the report as HTML")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    default_cuts, default_days = PROTOCOLS.get(options.directory.name, ((0.8, 0.9), 30))
    cuts, days = options.cuts or default_cuts, options.days or default_days
    movies, watches = read_tables(options.directory)
    context, interactions = build_context(movies, watches, options.set)
    forward_folds = [
        build_forward_fold(context, interactions, cutoff_time, days)
        for cutoff_time in np.nanquantile(interactions.first_times, cuts)
    ]
    for name in options.run:
        title = f"{options.directory.name}, {name}"
        if name == "forward":
            print_comparison(f"{title}: cuts {cuts}, {days:g} days", forward_folds, options)
        elif name == "stale":
            print_staleness(forward_folds, interactions, options.stale_days)
        elif name == "relabel":
            print_stability(movies, watches, options.set)
        elif name == "report":
            print_report(forward_folds[-1], interactions, options.repetitions, options.page)
        else:
            fold_count = options.repetitions if name == "new" else None
            folds = list(islice(iter_folds(context, name, interactions), fold_count))
            print_comparison(title, folds, options)


if __name__ == "__main__":
    main()
