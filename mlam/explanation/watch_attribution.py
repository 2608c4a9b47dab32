"""Selects the watches whose removal would lower a score most."""

from typing import NamedTuple

import numpy as np

from mlam.model.compilation import compiled, compiled_without_allocation
from mlam.model.lanes import gather_lanes, multiply_lanes, prefetch_rows
from mlam.model.layout import SPARSE_SIGNALS
from mlam.model.sparse import dot_rows
from mlam.model.user_embeddings import find_disliked
from mlam.model.vectors import LANES, broadcast, load, maximum, minimum, select_greater, store
from mlam.ranking.pair_scores import compute_sparse_gates
from mlam.ranking.scorer import Scorer
from mlam.ranking.sparse_signals import (
    PairMatches,
    SparseInputs,
    Workspace,
    find_group_end,
    match_group,
)
from mlam.ranking.user_batch import UserBatch

F32 = np.float32
TOP_WATCHES = 4


class WatchAttributions(NamedTuple):
    """Per pair: the TOP_WATCHES watches with the largest effects, best first, and then the most
    similar watch by each sparse signal. Movie indices are padded with -1."""

    movie_indices: np.ndarray  # [pairs, TOP_WATCHES + SPARSE_SIGNALS]
    effect: np.ndarray  # the same shape: the watch's share of the score before the trend
    similarities: np.ndarray  # [pairs, TOP_WATCHES + SPARSE_SIGNALS, SPARSE_SIGNALS]


def find_nameable_watches(scorer: Scorer, user_batch: UserBatch) -> np.ndarray:
    """Return a mask of the watches that an explanation may name."""
    users, catalog = user_batch.users, scorer.catalog
    user_indices, movie_indices = users.interactions.user_indices, users.interactions.movie_indices
    mask = catalog.titles.is_valid().to_numpy(zero_copy_only=False)[movie_indices]
    mask &= ~find_disliked(users.interactions, scorer.model.rating_scale)
    age_limits = users.age_limits[user_indices]
    mask &= np.isnan(age_limits) | (catalog.age_ratings[movie_indices] <= age_limits)
    if len(users.blocked.movie_indices):
        mask &= ~users.blocked.has(user_indices, movie_indices)
    return mask


def attribute_watches(
    scorer: Scorer, user_batch: UserBatch, user_indices: np.ndarray, movie_indices: np.ndarray
) -> tuple[WatchAttributions, PairMatches]:
    """Return the selection for pairs that are grouped by user, and their sparse signals."""
    encoded = scorer.encoded
    if "watch_vectors" not in scorer.cache:
        contexts = encoded.context_embeddings
        variances = np.vecdot(contexts @ encoded.second_moment, contexts)
        sources = np.hstack([contexts, encoded.tag_embeddings])
        scorer.cache["watch_vectors"] = (
            variances,
            sources,
            scorer.dense_vectors,
        )
    vectors, scales, dense_weights = user_batch.user_embeddings
    user_values = (
        find_nameable_watches(scorer, user_batch),
        dense_weights,
        user_batch.tag_weights,
        user_batch.queries,
        vectors @ encoded.second_moment,
        scales,
    )
    shape = len(user_indices), TOP_WATCHES + SPARSE_SIGNALS
    out = WatchAttributions(
        np.full(shape, -1, np.int32), np.zeros(shape, F32), np.zeros((*shape, SPARSE_SIGNALS), F32)
    )
    inputs, matches = (
        SparseInputs.from_batch(scorer, user_batch),
        PairMatches.create_zeros(shape[0]),
    )
    if len(user_indices) > len(scorer.catalog):
        # With this many pairs, one pass over the links costs less than it saves.
        inputs = inputs.restrict_to(movie_indices)
    gates = compute_sparse_gates(scorer, user_batch, user_indices, movie_indices)
    pairs, workspace = (user_indices, movie_indices, gates), Workspace.from_inputs(inputs)
    _attribute_watches(
        inputs, scorer.cache["watch_vectors"], user_values, pairs, workspace, matches, out
    )
    return out, matches


@compiled
def _compute_rescaling(share: float) -> np.float32:
    """Return the factor that restores unit length after a loss of `share` of the squared length."""
    return F32(1 / np.sqrt(1 - share)) if share < 0.9999 else F32(0)


@compiled
def _attribute_watches(
    inputs: SparseInputs,
    movie_values: tuple,
    user_values: tuple,
    pairs: tuple,
    workspace: Workspace,
    matches: PairMatches,
    out: WatchAttributions,
) -> None:
    """The lanes of the work arrays are a group of one user's pairs."""
    variances, sources, targets = movie_values
    nameable_mask, dense_weights, tag_weights, queries, transformed, scales = user_values
    user_indices, movie_indices, gates = pairs
    signals, contributions = matches.signals, workspace.contributions
    # `history` and `group` have the `rank` low-rank factors first, and then the tag components.
    rank, size, row_count = transformed.shape[1], sources.shape[1], len(contributions) + 1
    history, group = np.zeros((row_count, size), F32), np.zeros((size, LANES), F32)
    drops, effects = np.zeros((row_count, LANES), F32), np.zeros((row_count, LANES), F32)
    values = np.zeros((SPARSE_SIGNALS, LANES), F32)
    group_gates, ratios = values.copy(), values.copy()
    keys = np.zeros((TOP_WATCHES + SPARSE_SIGNALS, LANES), F32)
    selected = keys.copy()
    first = 0
    while first < len(user_indices):
        user, last = user_indices[first], find_group_end(user_indices, first)
        start, stop = np.int64(inputs.offsets[user]), np.int64(inputs.offsets[user + 1])
        watched, count = inputs.watched[start:stop], stop - start
        prefetch_rows(targets, movie_indices[first:last])
        match_group(inputs, user, movie_indices[first:last], first, workspace, matches)
        _copy_history(sources, watched, queries[user], history)
        gather_lanes(targets, movie_indices[first:last], group)
        for lane, pair in enumerate(range(first, last)):
            for signal in range(SPARSE_SIGNALS):
                value, gate = signals[pair, signal], gates[pair, signal]
                values[signal, lane], group_gates[signal, lane] = value, gate
                ratios[signal, lane] = gate * np.log1p(value) / max(value, F32(1e-20))
        multiply_lanes(history[: count + 1, :rank], group[:rank], drops)
        multiply_lanes(history[: count + 1, rank:], group[rank:], effects)
        dense_total, tag_total = load(drops, count), load(effects, count)
        squared_length = F32(1e-30)
        for watch in range(start, stop):
            squared_length += inputs.weights[watch, -1] ** 2
        for index, watch in enumerate(range(start, stop)):
            weight = dense_weights[watch]
            # Without the watch, the rest of each profile is scaled up to unit length again.
            overlap = dot_rows(transformed, user, history, index)
            loss = weight * (F32(2) * overlap - weight * variances[watched[index]])
            dense_scale = _compute_rescaling(loss / scales[user] ** 2)
            scale = _compute_rescaling(inputs.weights[watch, -1] ** 2 / squared_length)
            # The products are overwritten in place by what the names say.
            dense, tag = weight * load(drops, index), tag_weights[watch] * load(effects, index)
            drop = dense_total - (dense_total - dense) * dense_scale
            drop, effect = drop + tag_total - (tag_total - tag) * scale, dense + tag
            for signal in range(SPARSE_SIGNALS):
                value = load(values, signal)
                part = load(contributions, index * SPARSE_SIGNALS + signal)
                remainder = (value - part) * scale
                # log(a / b) as 2 (a - b) / (a + b), which understates a fall.
                fall = 2 * (value - remainder) / (2 + value + remainder)
                drop += load(group_gates, signal) * fall
                effect += load(ratios, signal) * part
            store(drops, index, select_greater(effect, 0, drop, 0))
            store(effects, index, effect)
        _select_watches(nameable_mask[start:stop], drops, workspace.similarities, keys, selected)
        _store_selection(watched, selected, effects, workspace.similarities, first, last, out)
        first = last


@compiled_without_allocation
def _copy_history(
    sources: np.ndarray, watched: np.ndarray, query: np.ndarray, out: np.ndarray
) -> None:
    """Copy the rows `watched` of `sources`, and then the user's own, which gives the totals."""
    for index, movie in enumerate(watched):
        prefetch_rows(sources, watched[index + 4 : index + 5])
        for k in range(out.shape[1]):
            out[index, k] = sources[movie, k]
    for k in range(out.shape[1]):
        out[len(watched), k] = query[k]


@compiled_without_allocation
def _select_watches(
    nameable_mask: np.ndarray,
    drops: np.ndarray,
    similarities: np.ndarray,
    keys: np.ndarray,
    selected: np.ndarray,
) -> None:
    """Fill `selected` with the index of a watch, or -1, for each column of WatchAttributions."""
    for column in range(len(keys)):
        store(keys, column, 0)
        store(selected, column, -1)
    for index in range(len(nameable_mask)):
        if not nameable_mask[index]:
            continue
        key, candidate = load(drops, index), broadcast(index)
        for signal in range(SPARSE_SIGNALS):
            column, row = TOP_WATCHES + signal, index * SPARSE_SIGNALS + signal
            similarity, best = (
                select_greater(key, 0, load(similarities, row), 0),
                load(keys, column),
            )
            store(selected, column, select_greater(similarity, best, index, load(selected, column)))
            store(keys, column, maximum(similarity, best))
        # An insertion sort without branches: the smaller of each two moves on to the next column.
        for column in range(TOP_WATCHES):
            held_key, held = load(keys, column), load(selected, column)
            store(keys, column, maximum(key, held_key))
            store(selected, column, select_greater(key, held_key, candidate, held))
            key, candidate = minimum(key, held_key), select_greater(key, held_key, held, candidate)


@compiled_without_allocation
def _store_selection(
    watched: np.ndarray,
    selected: np.ndarray,
    effects: np.ndarray,
    similarities: np.ndarray,
    first: int,
    last: int,
    out: WatchAttributions,
) -> None:
    for lane, pair in enumerate(range(first, last)):
        for column in range(len(selected)):
            if selected[column, lane] >= 0:
                watch = np.uint64(selected[column, lane])
                out.movie_indices[pair, column] = watched[watch]
                out.effect[pair, column] = effects[watch, lane]
                for signal in range(SPARSE_SIGNALS):
                    out.similarities[pair, column, signal] = similarities[watch, signal, lane]
