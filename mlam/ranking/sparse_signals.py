"""The sparse signals of a user's history: for every movie of a shelf, or for a few pairs."""

from typing import NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from mlam.data.ragged import take_ragged
from mlam.model.compilation import (
    compiled,
    compiled_without_allocation,
    count_trailing_zeros,
    prefetch,
)
from mlam.model.lanes import prefetch_rows
from mlam.model.layout import CAST, CO_WATCH, SPARSE_SIGNALS, WORD
from mlam.model.matches import MATCH_TOKENS
from mlam.model.sparse import SparseRows, dot_rows
from mlam.model.vectors import LANES, store
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch

F32 = np.float32
# The pairs of one user that are matched at once.
GROUP_SIZE = LANES

type SignalRows = tuple[SparseRows, SparseRows, SparseRows, SparseRows]


class SparseInputs(NamedTuple):
    """A scorer and a batch of users, as compiled code reads them."""

    offsets: np.ndarray  # of each user's watches
    watched: np.ndarray  # movie indices
    weights: np.ndarray  # [watches, SPARSE_SIGNALS]
    sources: SignalRows  # per signal: a movie's tokens, or its neighbors
    attention_filters: tuple[np.ndarray, np.ndarray]  # [users, embedding_size], for word and cast
    token_embeddings: tuple[np.ndarray, np.ndarray]
    attention_shares: np.ndarray  # [2], from -1 to 1

    @classmethod
    def from_batch(cls, scorer: Scorer, user_batch: UserBatch) -> Self:
        encoded, model = scorer.encoded, scorer.model
        if "sources" not in scorer.cache:
            matrices = [*(matches.matrix for matches in encoded.matches), *encoded.links]
            scorer.cache["sources"] = tuple(map(SparseRows.from_matrix, matrices))
        logit_scale = F32(1 / max(model.hyperparameters.attention, 1e-9))
        return cls(
            user_batch.interactions.offsets.astype(np.uint64),
            user_batch.interactions.movie_indices.astype(np.uint32),
            user_batch.sparse_weights,
            scorer.cache["sources"],
            (user_batch.filters[:, WORD] * logit_scale, user_batch.filters[:, CAST] * logit_scale),
            (encoded.layers.words, encoded.layers.cast),
            np.tanh(model.gates.match_attention),
        )

    def restrict_to(self, movie_indices: np.ndarray) -> SparseInputs:
        """Return inputs without the entries that lead to none of the targets `movie_indices`."""
        targets, sources = np.unique(movie_indices), []
        for signal, rows in enumerate(self.sources):
            keys = targets
            if signal < CO_WATCH:
                keys = rows.indices[take_ragged(rows.offsets.astype(np.int64), targets)[1]]
            sources.append(rows.filter(np.isin(rows.indices, keys, kind="table")))
        return self._replace(sources=cast(SignalRows, tuple(sources)))


class PairMatches(NamedTuple):
    signals: np.ndarray  # [pairs, SPARSE_SIGNALS], before the logarithm and the gates
    token_signals: np.ndarray  # [pairs, 2, MATCH_TOKENS]: the story and cast signals, by token

    @classmethod
    def create_zeros(cls, pair_count: int) -> Self:
        signals = np.zeros((pair_count, SPARSE_SIGNALS), F32)
        return cls(signals, np.zeros((pair_count, 2, MATCH_TOKENS), F32))

    def take(self, pair_indices: np.ndarray) -> PairMatches:
        return PairMatches(self.signals[pair_indices], self.token_signals[pair_indices])


class TokenProfile(NamedTuple):
    """Scratch arrays for `accumulate_signal`."""

    weights: np.ndarray  # per token; zero before and after
    distinct_tokens: np.ndarray

    @classmethod
    def from_inputs(cls, inputs: SparseInputs) -> Self:
        size = max(map(len, inputs.token_embeddings)) + 1
        return cls(np.zeros(size, F32), np.zeros(size, np.uint32))


class Workspace(NamedTuple):
    """Scratch arrays. `match_group` leaves its per-watch results in the last two."""

    target_masks: np.ndarray  # per token or movie: a bit for each pair of the group that has it
    target_slots: np.ndarray  # per such token: its row of `target_entries`
    target_entries: np.ndarray  # [slots, GROUP_SIZE]: its index in each pair's row of tokens
    similarities: np.ndarray  # [watches of the user, SPARSE_SIGNALS, GROUP_SIZE]
    contributions: np.ndarray  # the same, times the watch's weight and the token's attention

    @classmethod
    def from_inputs(cls, inputs: SparseInputs) -> Self:
        size = max(len(inputs.sources[CO_WATCH].offsets), *map(len, inputs.token_embeddings))
        shape = int(np.diff(inputs.offsets).max(initial=0)), SPARSE_SIGNALS, GROUP_SIZE
        return cls(
            np.zeros(size, np.uint16),
            np.zeros(size, np.uint16),
            np.zeros((GROUP_SIZE * MATCH_TOKENS, GROUP_SIZE), np.uint8),
            np.zeros(shape, F32),
            np.zeros(shape, F32),
        )


def build_postings(scorer: Scorer, movie_indices: np.ndarray) -> SignalRows:
    """Return, per signal, the rows that lead from a token or a watch to columns `movie_indices`."""
    matrices: list[sparse.sparray] = [each.matrix[movie_indices].T for each in scorer.base.matches]
    matrices += [links[:, movie_indices] for links in scorer.encoded.links]
    return cast(SignalRows, tuple(map(SparseRows.from_matrix, matrices)))


def match_pairs(
    inputs: SparseInputs, user_indices: np.ndarray, movie_indices: np.ndarray
) -> PairMatches:
    """Return the signals of any pairs. It is fastest where they are grouped by user."""
    matches, workspace = PairMatches.create_zeros(len(user_indices)), Workspace.from_inputs(inputs)
    _match_pairs(
        inputs, user_indices.astype(np.int32), movie_indices.astype(np.int32), workspace, matches
    )
    return matches


@compiled
def _weigh_token(share: np.float32, logit: np.float32) -> np.float32:
    """Return the factor by which a user's attention logit (Eqs. 1, 2 and 14) weights a match."""
    return F32(1) + share * logit / np.sqrt(F32(1) + logit * logit)


@compiled_without_allocation
def _prefetch_row(offsets: np.ndarray, indices: np.ndarray, values: np.ndarray, row: int) -> None:
    """Rows are read at random, and waiting for each would take longer than using it."""
    for entry in range(np.int64(offsets[row]), np.int64(offsets[row + 1]), 16):
        prefetch(indices, entry)
        prefetch(values, entry)


@compiled_without_allocation
def accumulate_signal(
    inputs: SparseInputs,
    postings: SignalRows,
    signal: int,
    user: int,
    profile: TokenProfile,
    out: np.ndarray,
) -> None:
    """Add one signal of one user to `out` ([columns])."""
    start, stop = inputs.offsets[user], inputs.offsets[user + 1]
    watched, watch_weights = inputs.watched, inputs.weights
    offsets, columns, weights = postings[signal]
    if signal >= CO_WATCH:
        for watch in range(start, stop):
            _prefetch_row(
                offsets, columns, weights, watched[min(watch + np.uint64(2), stop - np.uint64(1))]
            )
            movie, weight = watched[watch], watch_weights[watch, signal]
            for entry in range(offsets[movie], offsets[movie + 1]):
                out[columns[entry]] += weight * weights[entry]
        return
    source_offsets, tokens, values = inputs.sources[signal]
    filters, embeddings = inputs.attention_filters[signal], inputs.token_embeddings[signal]
    share, count = inputs.attention_shares[signal], np.int64(0)
    token_weights, distinct_tokens = profile
    for watch in range(start, stop):
        movie, weight = watched[watch], watch_weights[watch, signal]
        for source in range(source_offsets[movie], source_offsets[movie + 1]):
            token, added = tokens[source], weight * values[source]
            distinct_tokens[count] = token
            count += (
                (token_weights[token] == 0) & (added > 0) & (offsets[token] < offsets[token + 1])
            )
            token_weights[token] += added * (offsets[token] < offsets[token + 1])
    for index in range(count):
        token = distinct_tokens[index]
        prefetch_rows(embeddings, distinct_tokens[index + 6 : min(index + 7, count)])
        prefetch(columns, np.int64(offsets[token]))
        prefetch(weights, np.int64(offsets[token]))
        token_weights[token] *= _weigh_token(share, dot_rows(filters, user, embeddings, token))
    for token in distinct_tokens[:count]:
        weight, token_weights[token] = token_weights[token], 0
        for entry in range(offsets[token], offsets[token + 1]):
            out[columns[entry]] += weight * weights[entry]


@compiled
def find_group_end(user_indices: np.ndarray, first: int) -> int:
    last = first + 1
    while (
        last < min(len(user_indices), first + GROUP_SIZE)
        and user_indices[last] == user_indices[first]
    ):
        last += 1
    return last


@compiled_without_allocation
def match_group(
    inputs: SparseInputs,
    user: int,
    targets: np.ndarray,
    first: int,
    workspace: Workspace,
    matches: PairMatches,
) -> None:
    """Fill `matches` from row `first` for one user's `targets`, at most GROUP_SIZE movies."""
    masks, slots, target_entries, similarities, contributions = workspace
    signals, token_signals = matches
    start, stop = np.int64(inputs.offsets[user]), np.int64(inputs.offsets[user + 1])
    watched, weights = inputs.watched, inputs.weights
    for row in range((stop - start) * SPARSE_SIGNALS):
        store(similarities, row, 0)
        store(contributions, row, 0)
    for signal in range(SPARSE_SIGNALS):
        offsets, keys, values = inputs.sources[signal]
        is_token = signal < CO_WATCH
        filters = inputs.attention_filters[signal % CO_WATCH]
        embeddings = inputs.token_embeddings[signal % CO_WATCH]
        share, slot_count = inputs.attention_shares[signal % CO_WATCH], 0
        for index, target in enumerate(targets):
            if not is_token:
                masks[target] |= 1 << index
                continue
            for entry in range(offsets[target], offsets[target + 1]):
                token = keys[entry]
                if not masks[token]:
                    slots[token], slot_count = slot_count, slot_count + 1
                masks[token] |= 1 << index
                target_entries[slots[token], index] = entry - offsets[target]
        for watch in range(start, stop):
            _prefetch_row(offsets, keys, values, watched[min(watch + 2, int(stop) - 1)])
            movie = watched[watch]
            for entry in range(offsets[movie], offsets[movie + 1]):
                key = keys[entry]
                mask = np.int64(masks[key])
                if not mask:
                    continue
                weight = weights[watch, signal]
                if is_token:
                    weight *= _weigh_token(share, dot_rows(filters, user, embeddings, key))
                while mask:
                    index = count_trailing_zeros(mask)
                    mask &= mask - 1
                    similarity = values[entry]
                    if is_token:
                        position = target_entries[slots[key], index]
                        similarity *= values[offsets[targets[index]] + position]
                        token_signals[first + index, signal, position] += weight * similarity
                    similarities[watch - start, signal, index] += similarity
                    contributions[watch - start, signal, index] += weight * similarity
                    signals[first + index, signal] += weight * similarity
        for target in targets:
            if not is_token:
                masks[target] = 0
                continue
            for entry in range(offsets[target], offsets[target + 1]):
                masks[keys[entry]] = 0


@compiled
def _match_pairs(
    inputs: SparseInputs,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    workspace: Workspace,
    matches: PairMatches,
) -> None:
    first = 0
    while first < len(user_indices):
        last = find_group_end(user_indices, first)
        match_group(
            inputs, user_indices[first], movie_indices[first:last], first, workspace, matches
        )
        first = last
