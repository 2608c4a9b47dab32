"""Applies a run's statistics to a scorer, and stores the result so that it can be reproduced."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.data.ids import find_indices, normalize_ids
from mlam.data.interactions import Interactions
from mlam.data.ragged import build_offsets
from mlam.model.parameters import Model
from mlam.ranking.activity import COUNT_ROWS, RECENT, WATCHERS, Activity
from mlam.ranking.calibration import limit_exposure
from mlam.ranking.candidates import Shelf
from mlam.ranking.launches import LaunchUpdate
from mlam.ranking.scorer import Scorer
from mlam.ranking.statistics import InteractionStatistics, StatisticsCollector
from mlam.settings import ScoreSettings

_LINK_COLUMNS = ("co_watch_updates", "successor_updates")


def apply_statistics(
    scorer: Scorer, statistics: InteractionStatistics, shelf: Shelf, settings: ScoreSettings
) -> Scorer:
    """Return `scorer` with the night's counts and launches. `shelf` is that of `for_you`."""
    scorer = replace(
        scorer,
        activity=statistics.activity,
        exposure_penalties=np.zeros_like(scorer.exposure_penalties),
        launch_update=LaunchUpdate.from_statistics(scorer.base, statistics),
        attraction_only=settings.rank_by == "attraction",
    )
    if scorer.attraction_only:
        return scorer
    return limit_exposure(scorer, statistics.sample.typical, shelf, settings.max_exposure)


def build_scorer(
    model: Model, parsed_catalog: Catalog, interactions: Interactions, settings: ScoreSettings
) -> Scorer:
    """Return the scorer for the night after `interactions`, which are all in memory."""
    statistics = StatisticsCollector.from_model(model, parsed_catalog.ids).collect(interactions)
    shelf = Shelf.from_indices(np.arange(len(parsed_catalog)))
    return apply_statistics(Scorer.from_model(model, parsed_catalog), statistics, shelf, settings)


def export_activity(scorer: Scorer) -> pa.Table:
    """Return what `apply_statistics` derived, one row per movie, as `trends` stores it."""
    activity, ids, update = scorer.activity, scorer.catalog.ids, scorer.launch_update
    state = np.vstack([activity.counts, activity.earliest_times, np.full(len(ids), activity.time)])
    launch_sizes, launch_values = np.zeros(len(ids), int), np.zeros((0, 0), np.float32)
    links = [sparse.csr_array((len(ids), len(ids)), dtype=np.float32)] * 2
    if update:
        launch_values = np.column_stack([update.watcher_counts, update.embeddings])
        launch_sizes[update.movie_indices] = launch_values.shape[1]
        links = [update.co_watch, update.successors]
    columns = {
        "movie_id": ids,
        "watchers": scorer.watcher_counts.astype(np.int64),
        "recent_watches": activity.counts[RECENT].astype(np.float32),
        "lift": np.exp(scorer.trend_vectors[:, 0]),
        "activity": _build_lists(np.full(len(ids), len(state)), pa.array(state.T.ravel())),
        "exposure_penalty": scorer.exposure_penalties,
        "embedding_update": _build_lists(launch_sizes, pa.array(launch_values.ravel())),
    }
    for name, rows in zip(_LINK_COLUMNS, links, strict=True):
        entries = pa.StructArray.from_arrays(
            [ids.take(rows.indices), rows.data], ["movie_id", "weight"]
        )
        columns[name] = _build_lists(np.diff(rows.indptr), entries)
    return pa.table(columns)


def restore_activity(scorer: Scorer, table: pa.Table, settings: ScoreSettings) -> Scorer:
    """Invert `export_activity`. A movie that `table` lacks is unwatched."""
    ids = scorer.catalog.ids
    table = table.filter(pc.is_in(normalize_ids(table["movie_id"]), ids))
    indices = find_indices(normalize_ids(table["movie_id"]), ids)
    table, indices = table.take(np.argsort(indices)), np.sort(indices)
    activity, penalties, update = (
        Activity.create_empty(len(ids)),
        np.zeros(len(ids), np.float32),
        None,
    )
    if len(table) and "activity" in table.column_names and not table["activity"].null_count:
        state = pc.list_flatten(table["activity"]).to_numpy().reshape(len(table), -1).T
        activity.counts[:, indices] = state[:COUNT_ROWS]
        activity.earliest_times[:, indices] = state[COUNT_ROWS:-1]
        activity = replace(activity, time=float(state[-1, 0]))
        penalties[indices] = table["exposure_penalty"].to_numpy()
        update = _restore_launch_update(table, indices, ids)
    else:
        # Format 1 stored these columns alone, and with a model no recent watches.
        recent = "recent_watches" if "recent_watches" in table.column_names else "lift"
        activity.counts[WATCHERS, indices] = table["watchers"].to_numpy()
        activity.counts[RECENT, indices] = table[recent].to_numpy()
    return replace(
        scorer,
        activity=activity,
        exposure_penalties=penalties,
        launch_update=update,
        attraction_only=settings.rank_by == "attraction",
    )


def _build_lists(sizes: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(build_offsets(sizes).astype(np.int32), values)


def _restore_launch_update(
    table: pa.Table, indices: np.ndarray, ids: pa.Array
) -> LaunchUpdate | None:
    launches = indices[pc.list_value_length(table["embedding_update"]).to_numpy() > 0]
    if not len(launches):
        return None
    values = pc.list_flatten(table["embedding_update"]).to_numpy().reshape(len(launches), -1)
    links = []
    for name in _LINK_COLUMNS:
        entries = pc.list_flatten(table[name]).combine_chunks()
        rows = np.repeat(indices, pc.list_value_length(table[name]).to_numpy())
        columns = find_indices(entries.field("movie_id"), ids)
        mask = columns >= 0
        weights = entries.field("weight").to_numpy()[mask]
        links.append(sparse.csr_array((weights, (rows[mask], columns[mask])), (len(ids), len(ids))))
    return LaunchUpdate(launches, values[:, 0], values[:, 1:], *links)
