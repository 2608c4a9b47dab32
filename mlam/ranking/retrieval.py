"""Each user's best movies, or each movie's best users, before the towers' personal attention.

The result is exact. Most pairs cost one comparison, of an upper bound with the worst score kept.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from mlam.model.compilation import compiled, compiled_without_allocation, count_trailing_zeros
from mlam.model.layout import FIRST_SPARSE_GATE, SPARSE_SIGNALS
from mlam.model.sparse import SparseRows, dot_rows
from mlam.model.vectors import LANES, broadcast, find_greater_lanes, load, maximum, store, sum_lanes
from mlam.ranking.bounds import iter_bound_blocks
from mlam.ranking.filters import CandidateFilter
from mlam.ranking.scorer import Scorer
from mlam.ranking.sparse_signals import (
    SignalRows,
    SparseInputs,
    TokenProfile,
    accumulate_signal,
    build_postings,
)
from mlam.ranking.user_batch import UserBatch

F32 = np.float32
_MAX_CACHED_SHELVES = 8
# Equal movies can get scores that differ by this much, which must not decide between them.
_ROUNDING = F32(4e-6)
# A bound may fall short of its score by rounding, but by less than this.
_BOUND_MARGIN = F32(1e-3)
# The rows of the scratch array, after one for each sparse signal.
_OFFSETS, _BOUNDS, _SHELF_BOUNDS, _SCRATCH_ROWS = range(SPARSE_SIGNALS, SPARSE_SIGNALS + 4)


class Request(NamedTuple):
    """Requests whose movies overlap are cheaper together."""

    movie_indices: np.ndarray  # ascending
    candidate_filter: CandidateFilter
    candidate_count: int


class _Columns(NamedTuple):
    """The scanned movies: those of any request."""

    dense_vectors: np.ndarray
    gates: np.ndarray  # [columns, SPARSE_SIGNALS]
    postings: SignalRows  # whose values include the gates


class _Rows(NamedTuple):
    """The users of one batch."""

    queries: np.ndarray
    gates: np.ndarray  # [users, SPARSE_SIGNALS]
    score_offsets: SparseRows


class _Selection(NamedTuple):
    """One shelf's heaps, one for each user or for each movie. A root is the worst entry."""

    columns: np.ndarray  # of the shelf's movies among the scanned ones
    rules: CandidateFilter
    indices: np.ndarray  # [heaps, count]
    scores: np.ndarray
    thresholds: np.ndarray  # [heaps, padded]: a pair's bound must exceed it
    is_by_movie: bool

    @classmethod
    def create_empty(cls, request: Request, scanned: np.ndarray, by_movie: bool) -> Self:
        sizes = len(request.candidate_filter.group_indices), len(request.movie_indices)
        shape = sizes[by_movie], min(request.candidate_count, sizes[not by_movie])
        # One set of types, so that the loops compile once.
        types = zip(request.candidate_filter, (bool, np.int64, np.int64, np.int32), strict=True)
        return cls(
            np.searchsorted(scanned, request.movie_indices).astype(np.uint32),
            CandidateFilter(*(np.require(array, dtype, ["C", "W"]) for array, dtype in types)),
            np.full(shape, -1, np.int32),
            np.full(shape, -np.inf, F32),
            np.full(shape[0] + LANES, -np.inf, F32),
            by_movie,
        )


def retrieve(
    scorer: Scorer, user_batch: UserBatch, requests: Sequence[Request], *, by_movie: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, per request, [users, candidates] positions in its `movie_indices`, and scores.

    With `by_movie`, return [movies, candidates] user indices instead. A row is in no order, and
    padded with -1 and minus infinity. Of equal scores the lower index wins.
    """
    scanned = np.unique(np.concatenate([request.movie_indices for request in requests]))
    selections = tuple(_Selection.create_empty(request, scanned, by_movie) for request in requests)
    if len(scanned) and len(user_batch):
        columns, offsets = _get_columns(scorer, scanned), user_batch.score_offsets
        shape = len(user_batch), len(scanned)
        offsets = sparse.csr_array(shape) if offsets is None else offsets[:, scanned]
        # A model without signals has gates for them, and no use for the matches of its catalog.
        gates = np.ascontiguousarray(user_batch.sparse_gates) * bool(scorer.model.signals)
        rows = _Rows(user_batch.queries, gates, SparseRows.from_matrix(offsets))
        inputs = SparseInputs.from_batch(scorer, user_batch)
        profile = TokenProfile.from_inputs(inputs)
        scratch = np.zeros((_SCRATCH_ROWS, len(scanned) + -len(scanned) % LANES), F32)
        for first, bounds in iter_bound_blocks(rows.queries, columns.dense_vectors, scorer.device):
            _scan_block(bounds, first, rows, columns, inputs, profile, scratch, selections)
    return [(selection.indices, selection.scores) for selection in selections]


def _get_columns(scorer: Scorer, movie_indices: np.ndarray) -> _Columns:
    key = "shelf", movie_indices.tobytes()
    if (columns := scorer.cache.get(key)) is None:
        gates = scorer.movie_gates[movie_indices, FIRST_SPARSE_GATE:]
        first, second, third, fourth = (
            rows._replace(values=rows.values * gates[rows.indices, signal])
            for signal, rows in enumerate(build_postings(scorer, movie_indices))
        )
        columns = _Columns(
            scorer.dense_vectors[movie_indices], gates.copy(), (first, second, third, fourth)
        )
        if len(scorer.cache) < _MAX_CACHED_SHELVES:
            scorer.cache[key] = columns
    return columns


@compiled
def _scan_block(
    dense_bounds: np.ndarray,
    first: int,
    rows: _Rows,
    columns: _Columns,
    inputs: SparseInputs,
    profile: TokenProfile,
    scratch: np.ndarray,
    selections: Sequence[_Selection],
) -> None:
    offsets, chunk_count = rows.score_offsets, scratch.shape[1] // LANES
    for user in range(first, first + len(dense_bounds)):
        user_bounds, gates = dense_bounds[user - first], rows.gates[user]
        entries = range(offsets.offsets[user], offsets.offsets[user + 1])
        for entry in entries:
            user_bounds[offsets.indices[entry]] += offsets.values[entry]
            scratch[_OFFSETS, offsets.indices[entry]] = offsets.values[entry]
        for signal in range(SPARSE_SIGNALS):
            if gates[signal]:
                accumulate_signal(inputs, columns.postings, signal, user, profile, scratch[signal])
        # A sparse signal is bounded by log(1 + x) <= x.
        for chunk in range(chunk_count):
            bound = load(user_bounds, chunk)
            for signal in range(SPARSE_SIGNALS):
                bound += gates[signal] * load(scratch, signal * chunk_count + chunk)
            store(scratch, _BOUNDS * chunk_count + chunk, bound)
        for selection in selections:
            _select_pairs(user, user_bounds, rows, columns, scratch, selection)
        for chunk in range(SPARSE_SIGNALS * chunk_count):
            store(scratch, chunk, 0)
        for entry in entries:
            scratch[_OFFSETS, offsets.indices[entry]] = 0


@compiled_without_allocation
def _select_pairs(
    user: int,
    dense_bounds: np.ndarray,
    rows: _Rows,
    columns: _Columns,
    scratch: np.ndarray,
    selection: _Selection,
) -> None:
    """Offer one user's allowed pairs to the heaps of `selection`."""
    shelf_columns, rules, indices, scores, thresholds, is_by_movie = selection
    bounds, count = scratch[_SHELF_BOUNDS], len(shelf_columns)
    chunk_count = -(-count // LANES)
    if count == len(columns.gates):
        for chunk in range(chunk_count):
            store(bounds, chunk, load(scratch[_BOUNDS], chunk))
    else:
        for position in range(count):
            bounds[position] = scratch[_BOUNDS, shelf_columns[position]]
    for position in range(count, chunk_count * LANES):
        bounds[position] = -np.inf
    for entry in range(rules.excluded_offsets[user], rules.excluded_offsets[user + 1]):
        bounds[rules.excluded_indices[entry]] = -np.inf
    allowed_mask, gates = rules.allowed_mask[rules.group_indices[user]], rows.gates[user]
    # A first pass over the highest bounds finds a threshold that spares most of the others. The
    # second then visits the movies in order, which settles ties.
    for is_trial in range(int(not is_by_movie), -1, -1):
        cutoff = _estimate_cutoff(bounds, chunk_count) if is_trial else F32(-np.inf)
        for chunk in range(chunk_count):
            if is_by_movie:
                lanes = find_greater_lanes(load(bounds, chunk), load(thresholds, chunk))
            else:
                lanes = find_greater_lanes(load(bounds, chunk), max(thresholds[user], cutoff))
            while lanes:
                position = chunk * LANES + count_trailing_zeros(lanes)
                lanes &= lanes - 1
                if not allowed_mask[position]:
                    continue
                heap, index = (position, user) if is_by_movie else (user, position)
                column, score = shelf_columns[position], F32(0)
                for signal in range(SPARSE_SIGNALS):
                    value, gate = scratch[signal, column], columns.gates[column, signal]
                    if value:
                        score += gates[signal] * gate * np.log1p(value / gate)
                if score + dense_bounds[column] > thresholds[heap]:
                    score += dot_rows(rows.queries, user, columns.dense_vectors, column)
                    score += scratch[_OFFSETS, column]
                    if score > scores[heap, 0] + _ROUNDING:
                        _replace_root(scores, indices, heap, score, index)
                        thresholds[heap] = max(thresholds[heap], scores[heap, 0] - _BOUND_MARGIN)
                    bounds[position] = score
        for slot in range(is_trial * scores.shape[1]):
            scores[user, slot], indices[user, slot] = -np.inf, -1


@compiled_without_allocation
def _estimate_cutoff(bounds: np.ndarray, chunk_count: int) -> np.float32:
    """Return the mean of the maxima of 48 groups of `bounds`, which about 30 of them exceed."""
    first = second = third = broadcast(-np.inf)
    for chunk in range(0, chunk_count - 2, 3):
        first = maximum(first, load(bounds, chunk))
        second = maximum(second, load(bounds, chunk + 1))
        third = maximum(third, load(bounds, chunk + 2))
    return sum_lanes(first + second + third) / F32(3 * LANES)


@compiled_without_allocation
def _replace_root(
    scores: np.ndarray, indices: np.ndarray, heap: int, score: float, index: int
) -> None:
    node, size = 0, scores.shape[1]
    while 2 * node + 1 < size:
        child, other = 2 * node + 1, min(2 * node + 2, size - 1)
        if (scores[heap, other], -indices[heap, other]) < (
            scores[heap, child],
            -indices[heap, child],
        ):
            child = other
        if scores[heap, child] >= score:
            break
        scores[heap, node], indices[heap, node] = scores[heap, child], indices[heap, child]
        node = child
    scores[heap, node], indices[heap, node] = score, index
