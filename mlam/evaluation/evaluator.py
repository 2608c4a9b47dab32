"""Fits each method to each fold of a split, and measures its lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlam.evaluation.bootstrap import Estimate
from mlam.evaluation.folds import HEAD_MOVIE_COUNT, Fold
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.rankers import DenseRanker, Method, Ranker
from mlam.evaluation.sampled import SAMPLED_SPLITS, SampledPools
from mlam.training.metrics import (
    compute_accuracy,
    compute_exposure,
    compute_ndcg,
    compute_overlap,
    find_hits,
)

K = 10
NDCG, TAIL_NDCG = f"ndcg_at_{K}", f"tail_ndcg_at_{K}"
# The protocols: what the held-out watches are ranked against.
CATALOGUE, SAMPLED = "catalogue", "sampled"
# Stored in the protocol column for a blend's feature importances.
RELIANCE = "reliance"

type Estimates = dict[str, Estimate]


class ResultRow(NamedTuple):
    """One row of the evaluations table."""

    split: str
    protocol: str
    method: str
    metric: str
    estimate: Estimate
    setting: str | None = None


class MethodResult(NamedTuple):
    estimates: dict[str, Estimates]  # by protocol, then by metric
    setting: str | None = None
    tail_setting: str | None = None  # of the tail metric, whose best setting may be another

    @property
    def ndcg(self) -> Estimate:
        return self.estimates[CATALOGUE][NDCG]

    @property
    def tail_ndcg(self) -> Estimate:
        """NaN if no test user watched a movie of the tail."""
        return self.estimates[CATALOGUE].get(TAIL_NDCG, Estimate(np.nan, 0))


@dataclass(frozen=True)
class SplitResult:
    first_fold: Fold
    fold_count: int
    methods: dict[str, MethodResult]

    def iter_rows(self) -> Iterator[ResultRow]:
        mlam_ndcg = self.methods[MLAM.name].ndcg
        for method, result in self.methods.items():
            for protocol, estimates in result.estimates.items():
                if protocol == CATALOGUE and method != MLAM.name:
                    ratio, lead = mlam_ndcg / result.ndcg, mlam_ndcg - result.ndcg
                    estimates = estimates | {"mlam_ratio": ratio, "mlam_lead": lead}
                for metric, estimate in estimates.items():
                    setting = result.tail_setting if metric == TAIL_NDCG else result.setting
                    split_name = self.first_fold.split_name
                    yield ResultRow(split_name, protocol, method, metric, estimate, setting)


def evaluate_methods(
    folds: Iterable[Fold],
    methods: Sequence[Method],
    extra_methods: Sequence[Method] = (),
    retained_keys: Sequence[object] = (MLAM,),
) -> SplitResult:
    """Return each method's result at its best setting, averaged over `folds`.

    Args:
        folds: At least one. Only the first stays in memory.
        methods: Measured on the catalogue, and by the paper's protocol where the split has it.
        extra_methods: Measured on the catalogue only.
        retained_keys: The entries to keep in each fold's cache. Others can take gigabytes.
    """
    results: dict[str, dict[str, list[dict[str, Estimates]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    first_fold, fold_count = None, 0
    for fold in folds:
        first_fold, fold_count = first_fold or fold, fold_count + 1
        has_pools = fold.split_name in SAMPLED_SPLITS
        pools = SampledPools.from_fold(fold) if has_pools else None
        for method in (*methods, *extra_methods):
            for setting, ranker in method.iter_fits(fold):
                estimates = _measure_ranker(fold, ranker, pools if method in methods else None)
                results[method.name][setting].append(estimates)
        for key in fold.cache.keys() - set(retained_keys):
            del fold.cache[key]
    assert first_fold
    is_random = first_fold.split_name == "new"
    best_results = {
        name: _select_best_settings(
            [_average_folds(each, setting, is_random) for setting, each in by_setting.items()]
        )
        for name, by_setting in results.items()
    }
    return SplitResult(first_fold, fold_count, best_results)


def measure_lists(fold: Fold, lists: np.ndarray) -> Estimates:
    """Return the metrics of the first K columns of `lists`, one row per test user of `fold`."""
    user_indices, expected, lists = fold.test_user_indices, fold.expected, lists[:, :K]
    accuracy = compute_accuracy(find_hits(lists, expected), expected.counts, K)
    per_user = {f"{name}_at_{K}": values for name, values in accuracy.items()}
    user_count = np.count_nonzero(fold.train.counts)
    self_information = -np.log2((fold.watcher_counts + 1) / (user_count + 1))
    lengths = np.maximum((lists >= 0).sum(1), 1)
    per_user["novelty"] = (self_information[lists] * (lists >= 0)).sum(1) / lengths
    per_user["new_share"] = np.isin(lists, fold.new_movie_indices).sum(1) / lengths
    exposure = compute_exposure(lists)
    aggregates = {
        "coverage": np.count_nonzero(exposure) / len(fold.candidates),
        "top_share": exposure.max(),
        "overlap": compute_overlap(lists),
    }
    return _estimate_means(per_user, user_indices) | {
        metric: Estimate(float(value), len(user_indices)) for metric, value in aggregates.items()
    }


def measure_tail_ndcg(fold: Fold, lists: np.ndarray) -> Estimate | None:
    """Return NDCG with `fold.head_movie_indices` removed from the lists and the held-out watches.

    `lists` has `K + HEAD_MOVIE_COUNT` columns, so that K remain. Users who watched only head
    movies are left out, and the result is None if that is all of them.
    """
    expected = fold.expected.where(~np.isin(fold.expected.movie_indices, fold.head_movie_indices))
    if not (user_mask := expected.counts > 0).any():
        return None
    head_mask = np.isin(lists, fold.head_movie_indices)
    order = np.argsort(head_mask, axis=1, kind="stable")[:, :K]
    tail_lists = np.take_along_axis(np.where(head_mask, -1, lists), order, 1)
    values = compute_ndcg(tail_lists, expected, K)
    return Estimate.from_values(values[user_mask], fold.test_user_indices[user_mask])


def _measure_ranker(fold: Fold, ranker: Ranker, pools: SampledPools | None) -> dict[str, Estimates]:
    user_indices = fold.test_user_indices
    # The candidates of the new split have no training watches, so none of them is in the head.
    has_head = fold.split_name != "new"
    lists = ranker.rank_movies(user_indices, K + HEAD_MOVIE_COUNT * has_head)
    estimates = {CATALOGUE: measure_lists(fold, lists)}
    if has_head and (tail_ndcg := measure_tail_ndcg(fold, lists)):
        estimates[CATALOGUE][TAIL_NDCG] = tail_ndcg
    if pools:
        scores = ranker.score_pairs(user_indices[pools.row_indices], pools.movie_indices)
        estimates[SAMPLED] = _estimate_means(pools.compute_metrics(scores), user_indices)
    if isinstance(ranker, DenseRanker) and ranker.feature_importances:
        estimates[RELIANCE] = {
            name: Estimate(share, len(user_indices))
            for name, share in ranker.feature_importances.items()
        }
    return estimates


def _estimate_means(per_user: dict[str, np.ndarray], user_indices: np.ndarray) -> Estimates:
    return {name: Estimate.from_values(values, user_indices) for name, values in per_user.items()}


def _average_folds(
    folds: list[dict[str, Estimates]], setting: str, resample_folds: bool
) -> MethodResult:
    grouped: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    for fold in folds:
        for protocol, estimates in fold.items():
            for metric, estimate in estimates.items():
                grouped[protocol, metric].append(estimate)
    averages: dict[str, Estimates] = {}
    for (protocol, metric), values in grouped.items():
        averages.setdefault(protocol, {})[metric] = Estimate.from_folds(values, resample_folds)
    return MethodResult(averages, setting or None, setting or None)


def _select_best_settings(results: list[MethodResult]) -> MethodResult:
    """Return the result with the best NDCG, with the best tail NDCG of any of `results`."""
    best = max(results, key=lambda result: result.ndcg.value)
    if TAIL_NDCG not in best.estimates[CATALOGUE]:
        return best
    best_tail = max(results, key=lambda result: result.tail_ndcg.value)
    estimates = best.estimates[CATALOGUE] | {TAIL_NDCG: best_tail.tail_ndcg}
    return MethodResult(best.estimates | {CATALOGUE: estimates}, best.setting, best_tail.setting)
