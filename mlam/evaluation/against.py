"""Compares mlam's published lists with another recommender's, on the watches after both."""

import datetime as dt
from dataclasses import replace

import numpy as np

from mlam.data.interactions import SECONDS_PER_DAY, Interactions
from mlam.errors import InputError
from mlam.evaluation.evaluator import CATALOGUE, K, MethodResult, SplitResult, measure_lists
from mlam.evaluation.folds import EvaluationContext, Fold
from mlam.evaluation.list_tables import ListTable
from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.published import PUBLISHED, split_from_time
from mlam.progress import print_warning
from mlam.storage.inputs import get_day_end
from mlam.training.splits import HORIZON_DAYS

OTHER_METHOD = "theirs"


def compare_list_tables(
    context: EvaluationContext, interactions: Interactions, own: ListTable, other: ListTable
) -> SplitResult:
    """Measure both tables on one run date, for the users who have a list in both."""
    run_date = _select_run_date(own, other, float(np.fmax.reduce(interactions.first_times)))
    split = split_from_time(interactions, get_day_end(run_date).timestamp(), HORIZON_DAYS)
    fold = Fold.from_split(context, PUBLISHED, replace(split, cutoff_time=None))
    user_ids = interactions.user_ids.take(fold.test_user_indices)
    own_lists, other_lists = (
        table.read_lists(run_date, user_ids, context.parsed_catalog.ids, K)
        for table in (own, other)
    )
    shared_mask = (own_lists >= 0).any(1) & (other_lists >= 0).any(1)
    if not shared_mask.any():
        raise InputError(
            f"No user who watched something after {run_date} has a list in both {own.table.name} "
            f"and {other.table.name}. Do the tables use the same user and movie ids?"
        )
    watch_mask = np.isin(fold.test.user_indices, fold.test_user_indices[shared_mask])
    fold = replace(fold, test=fold.test.where(watch_mask))

    def measure(lists: np.ndarray, setting: str) -> MethodResult:
        return MethodResult({CATALOGUE: measure_lists(fold, lists[shared_mask])}, setting)

    results = {
        MLAM.name: measure(own_lists, f"run_date={run_date}"),
        OTHER_METHOD: measure(other_lists, f"table={other.table.name}"),
    }
    return SplitResult(fold, 1, results)


def _select_run_date(own: ListTable, other: ListTable, newest_time: float) -> dt.date:
    """Return the latest shared date with a full horizon of watches after it, else the earliest."""
    dates = sorted(
        date for date in own.list_dates() or () if get_day_end(date).timestamp() <= newest_time
    )
    if not dates:
        raise InputError(
            "No watch is later than a published run date. Ingest later watches, or publish an "
            "earlier date with `mlam score --date`."
        )
    if (other_dates := other.list_dates()) is None:
        print_warning(
            f"{other.table.name} has no run_date, so it is taken to be as old as {dates[-1]}."
        )
        return dates[-1]
    if not (shared_dates := [date for date in dates if date in other_dates]):
        raise InputError(
            f"{other.table.name} has no lists for a date that mlam published and that watches "
            f"have followed ({dates[0]} to {dates[-1]})."
        )
    latest_start_time = newest_time - HORIZON_DAYS * SECONDS_PER_DAY
    complete_dates = [
        date for date in shared_dates if get_day_end(date).timestamp() <= latest_start_time
    ]
    return complete_dates[-1] if complete_dates else shared_dates[0]
