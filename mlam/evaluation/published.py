"""Measures what active users watched from their published lists, by arm and by reason type."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mlam.data.ids import find_indices
from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.evaluation.baselines.popularity import TRENDING
from mlam.evaluation.bootstrap import GROUP_COUNT, Estimate
from mlam.evaluation.evaluator import NDCG, K, ResultRow
from mlam.evaluation.folds import EvaluationContext, Fold
from mlam.evaluation.model_ranker import MLAM
from mlam.ranking.candidates import FOR_YOU
from mlam.training.metrics import compute_accuracy, find_hits
from mlam.training.splits import Split, split_at_time

PUBLISHED = "published"
CONTROL_ARM = "control"
ROW_COLUMNS = ("user_id", "shelf", "rank", "movie_id", "reason_type", "arm")
WATCHES_PER_LIST, HIT_RATE, WATCH_RATE = "watches_per_list", "hit_rate", "watch_rate"


class PublishedRun(NamedTuple):
    """The lists that were current from `start_time` until `end_time`, in seconds since 1970."""

    start_time: float
    end_time: float
    read_rows: Callable[[pa.Array], pa.Table]  # from user ids to their `ROW_COLUMNS`


def split_from_time(interactions: Interactions, start_time: float, days: float) -> Split:
    """As `split_at_time`, but a watch at exactly `start_time`, such as a date, is held out."""
    return split_at_time(interactions, start_time - 1e-3, days)


def evaluate_published(
    context: EvaluationContext, interactions: Interactions, runs: Sequence[PublishedRun]
) -> list[ResultRow]:
    """Return rows with the protocols SHELF and SHELF/reasons, or none without an active user.

    A user is active if they first played some movie while any of `runs` was current, and then
    all their lists count. Activity per run would hide an arm that makes users watch more often.
    Only the first K ranks count. Rows without an arm count as the arm `mlam`.
    """
    times = interactions.first_times
    watch_mask = np.zeros(len(times), bool)
    for run in runs:
        watch_mask |= (times >= run.start_time) & (times < run.end_time)
    active_indices = np.unique(interactions.user_indices[watch_mask])
    if not len(active_indices):
        return []
    results_by_run = (_measure_run(context, interactions, run, active_indices) for run in runs)
    if not (frames := list(filter(None, results_by_run))):
        return []
    reason_sums, lists, trending_lists = map(pd.concat, zip(*frames, strict=True))
    results: list[ResultRow] = []
    for shelf, shelf_lists in lists.groupby("shelf"):
        results += _summarize_arms(shelf, shelf_lists, trending_lists)
        results += _summarize_reasons(shelf, reason_sums[reason_sums["shelf"] == shelf])
    return results


def _measure_run(
    context: EvaluationContext,
    interactions: Interactions,
    run: PublishedRun,
    active_indices: np.ndarray,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame] | None:
    """Return sums by reason type, metrics per list, and the same for each trending setting."""
    days = (run.end_time - run.start_time) / SECONDS_PER_DAY
    split = split_from_time(interactions, run.start_time, days)
    table = run.read_rows(interactions.user_ids.take(active_indices))
    rows = table.select(["shelf", "rank", "reason_type", "arm"]).to_pandas()
    rows["arm"] = rows["arm"].astype("str").fillna(MLAM.name)
    rows["user_index"] = user_indices = find_indices(table["user_id"], interactions.user_ids)
    movie_indices = find_indices(table["movie_id"], context.parsed_catalog.ids)
    rows["is_hit"] = split.test.has(user_indices, movie_indices) & (movie_indices >= 0)
    rows = rows[np.isin(user_indices, active_indices) & (rows["rank"] <= K)]
    if rows.empty:
        return None

    def measure_hits(keys: pd.DataFrame, hits: np.ndarray) -> pd.DataFrame:
        watch_counts = split.test.counts[keys["user_index"]]
        ndcg = np.where(watch_counts > 0, compute_accuracy(hits, watch_counts, K)["ndcg"], np.nan)
        return keys.assign(**{WATCHES_PER_LIST: hits.sum(1), HIT_RATE: hits.any(1), NDCG: ndcg})

    groups = rows.groupby(["shelf", "arm", "user_index"])
    hits = np.zeros((groups.ngroups, K), bool)
    hits[groups.ngroup(), rows["rank"] - 1] = rows["is_hit"]
    keys = groups.size().index.to_frame(index=False)
    lists, keys = measure_hits(keys, hits), keys[keys["shelf"] == FOR_YOU]

    fold, user_indices = Fold.from_split(context, PUBLISHED, split), keys["user_index"].to_numpy()
    trending_lists = [lists[:0].assign(setting="")]
    if len(user_indices) and len(fold.candidates):
        for setting, ranker in TRENDING.iter_fits(fold):
            hits = find_hits(ranker.rank_movies(user_indices, K), split.test.take(user_indices))
            trending_lists.append(measure_hits(keys, hits).assign(setting=setting))
    # Users in one bootstrap group are resampled together, so their sums are enough.
    reason_keys = ["shelf", "arm", "reason_type", rows["user_index"] % GROUP_COUNT]
    reason_sums = rows.assign(count=1).groupby(reason_keys)[["count", "is_hit", "rank"]].sum()
    return reason_sums.reset_index(), lists, pd.concat(trending_lists)


def _summarize_arms(
    shelf: str, lists: pd.DataFrame, trending_lists: pd.DataFrame
) -> Iterator[ResultRow]:
    """Each arm is compared with the control, or else with the first arm by name."""
    metrics = WATCHES_PER_LIST, HIT_RATE, NDCG
    estimates = {
        arm: {metric: _estimate_mean(group, metric) for metric in metrics}
        | {"active_users": Estimate(float(group["user_index"].nunique()), len(group))}
        for arm, group in lists.groupby("arm")
    }
    arms = sorted(estimates.keys() - {MLAM.name}, key=lambda arm: (arm != CONTROL_ARM, arm))
    trending_lists = trending_lists[trending_lists["shelf"] == shelf]
    for arm, arm_estimates in estimates.items():
        watches = arm_estimates[WATCHES_PER_LIST]
        for metric, estimate in arm_estimates.items():
            yield ResultRow(PUBLISHED, shelf, arm, metric, estimate)
        if arm in arms[1:]:
            control, setting = estimates[arms[0]][WATCHES_PER_LIST], f"control={arms[0]}"
            yield ResultRow(PUBLISHED, shelf, arm, "control_lead", watches - control, setting)
            yield ResultRow(PUBLISHED, shelf, arm, "control_ratio", watches / control, setting)
        if not (baseline := trending_lists[trending_lists["arm"] == arm]).empty:
            setting = str(baseline.groupby("setting")[WATCHES_PER_LIST].mean().idxmax())
            baseline = baseline[baseline["setting"] == setting]
            ratio = watches / _estimate_mean(baseline, WATCHES_PER_LIST)
            yield ResultRow(PUBLISHED, shelf, arm, "trending_ratio", ratio, setting)
            for metric in metrics:
                estimate, method = _estimate_mean(baseline, metric), f"{arm}/{TRENDING.name}"
                yield ResultRow(PUBLISHED, shelf, method, metric, estimate, setting)


def _summarize_reasons(shelf: str, sums: pd.DataFrame) -> Iterator[ResultRow]:
    protocol, row_counts = f"{shelf}/reasons", sums.groupby("arm")["count"].sum()
    for (arm, reason_type), group in sums.groupby(["arm", "reason_type"]):
        count = int(group["count"].sum())
        columns = (group[name].to_numpy() for name in ("is_hit", "count", "user_index"))
        estimates = {
            WATCH_RATE: Estimate.from_sums(*columns),
            "row_share": Estimate(float(count / row_counts[arm]), count),
            "mean_rank": Estimate(float(group["rank"].sum() / count), count),
        }
        for metric, estimate in estimates.items():
            yield ResultRow(PUBLISHED, protocol, f"{arm}/{reason_type}", metric, estimate)


def _estimate_mean(frame: pd.DataFrame, column: str) -> Estimate:
    """NaN values are left out."""
    if (frame := frame[[column, "user_index"]].dropna()).empty:
        return Estimate(np.nan, 0)
    return Estimate.from_values(frame[column].to_numpy(float), frame["user_index"].to_numpy())
