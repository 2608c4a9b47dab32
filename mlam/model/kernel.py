"""The network restated for inference: one movie at a time, against a vector of users.

It also splits each tower's score into its tokens' contributions. Every layer is a weighted sum
followed by tanh, so treating tanh(x) as x times the slope tanh(x)/x passes a score back exactly.
"""

from typing import NamedTuple

import numpy as np

from mlam.data.content import Content
from mlam.model.compilation import compiled, compiled_without_allocation
from mlam.model.lanes import (
    F32,
    apply_softmax,
    apply_tanh,
    compute_attention_weight,
    dot_lanes,
    gather_lanes,
    multiply_lanes,
    prefetch_rows,
)
from mlam.model.layers import Layers
from mlam.model.layout import CAST, FILTERS, MOVIE, SENTENCE, TAG, TOWERS, WORD
from mlam.model.vectors import LANES, broadcast, load, store


class Workspace(NamedTuple):
    """Scratch arrays for one tower. But for the first, each ends in an axis of LANES users."""

    uniform_prior: np.ndarray  # [items]
    attention: np.ndarray  # [items]: words, people or tags
    contributions: np.ndarray
    free_contributions: np.ndarray
    groups: np.ndarray  # [groups, size]: each sentence's embedding, or the cast's, or the tags'
    group_slopes: np.ndarray
    sentence_attention: np.ndarray  # [groups]
    free_sentence_attention: np.ndarray
    sentence_contributions: np.ndarray
    personal_half: np.ndarray  # [size]: at the input of the story's join layer
    free_half: np.ndarray
    story: np.ndarray
    story_slopes: np.ndarray


def compute_tower_scores(
    layers: Layers,
    content: Content,
    filters: np.ndarray,
    movie_gates: np.ndarray,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    starts: np.ndarray,
    attributions: np.ndarray,
) -> np.ndarray:
    """Return the [pairs, TOWERS] scores of pairs that are grouped by movie, times `movie_gates`.

    If `attributions` has rows, pair `p` writes (attention, contribution) for each of its tokens of
    a level from row `starts[level, p]`.
    """
    arguments = filters, movie_gates, user_indices, movie_indices, starts, attributions
    return _run_towers(layers, content, *arguments, np.zeros((len(movie_gates), TOWERS, 0), F32))


def compute_neutral_embeddings(layers: Layers, content: Content) -> np.ndarray:
    """Return [movies, TOWERS, embedding_size] with no personal attention; 0 for an empty tower."""
    movie_count, size = content.movie_count, layers.free.shape[1]
    embeddings = np.zeros((movie_count, TOWERS, size), F32)
    pairs = np.zeros(movie_count, np.int32), np.arange(movie_count, dtype=np.int32)
    filters, gates = np.zeros((1, FILTERS, size), F32), np.ones((movie_count, TOWERS), F32)
    no_attributions = np.zeros((4, 0), np.int64), np.zeros((0, 2), F32)
    _run_towers(layers, content, filters, gates, *pairs, *no_attributions, embeddings)
    return embeddings


@compiled
def _join_items(layers: Layers, level: int, half: int, items: np.ndarray) -> np.ndarray:
    if not layers.is_join_diagonal:
        return items @ layers.join[level, half].T
    joined, diagonal = np.empty_like(items), np.diag(layers.join[level, half])
    for i in range(len(items)):
        for k in range(len(diagonal)):
            joined[i, k] = items[i, k] * diagonal[k]
    return joined


@compiled_without_allocation
def _join_lanes(layers: Layers, matrix: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    if layers.is_join_diagonal:
        for k in range(len(out)):
            store(out, k, matrix[k, k] * load(values, k))
    else:
        multiply_lanes(matrix, values, out)


@compiled
def _precompute_level(
    layers: Layers, level: int, table: np.ndarray, tokens: np.ndarray, offsets: np.ndarray
) -> tuple:
    """All of a level that no user changes: the items after each half of the join layer."""
    size = table.shape[1]
    items, weights = np.empty((len(tokens), size), F32), np.zeros(len(tokens) + LANES, F32)
    prefetch_rows(table, tokens)
    for i, token in enumerate(tokens):
        logit = layers.free_bias[level]
        for k in range(size):
            items[i, k] = table[token, k]
            logit += table[token, k] * layers.free[level, k]
        weights[i] = logit
    for i in range(len(weights) // LANES):
        store(weights, i, compute_attention_weight(load(weights, i), layers.alphas[level, 1]))
    personal, free = _join_items(layers, level, 0, items), _join_items(layers, level, 1, items)
    base = np.empty((len(offsets) - 1, size), F32)
    for group in range(len(base)):
        total = weights[offsets[group] : offsets[group + 1]].sum()
        for k in range(size):
            base[group, k] = layers.join_bias[level, k]
        for i in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            weight = weights[i] / total
            for k in range(size):
                free[i, k] *= weight
                base[group, k] += free[i, k]
    return items, offsets, personal, free, base


@compiled
def _create_workspace(item_count: int, group_count: int, size: int) -> Workspace:
    return Workspace(
        uniform_prior=np.ones(item_count, F32),
        attention=np.empty((item_count, LANES), F32),
        contributions=np.empty((item_count, LANES), F32),
        free_contributions=np.empty((item_count, LANES), F32),
        groups=np.empty((group_count, size, LANES), F32),
        group_slopes=np.empty((group_count, size, LANES), F32),
        sentence_attention=np.empty((group_count, LANES), F32),
        free_sentence_attention=np.empty((group_count, LANES), F32),
        sentence_contributions=np.empty((group_count, LANES), F32),
        personal_half=np.empty((size, LANES), F32),
        free_half=np.empty((size, LANES), F32),
        story=np.empty((size, LANES), F32),
        story_slopes=np.empty((size, LANES), F32),
    )


@compiled_without_allocation
def _pool_groups(precomputed: tuple, filters: np.ndarray, alpha: F32, work: Workspace) -> None:
    """Eqs. 1 to 7 for each sentence, or 14 to 19 for a cast."""
    items, offsets, personal, _, base = precomputed
    multiply_lanes(items, filters, work.attention)
    for group in range(len(base)):
        start, stop = offsets[group], offsets[group + 1]
        apply_softmax(work.attention[start:stop], alpha, work.uniform_prior)
        multiply_lanes(personal[start:stop].T, work.attention[start:stop], work.groups[group])
        apply_tanh(work.groups[group], base[group], work.group_slopes[group])


@compiled_without_allocation
def _compute_contributions(precomputed: tuple, work: Workspace) -> None:
    """Each item's contribution. `work.group_slopes` holds the relevance at each join layer."""
    items, offsets, personal, free, _ = precomputed
    for group in range(len(offsets) - 1):
        start, stop, relevance = offsets[group], offsets[group + 1], work.group_slopes[group]
        multiply_lanes(personal[start:stop], relevance, work.contributions[start:stop])
        multiply_lanes(free[start:stop], relevance, work.free_contributions[start:stop])
    for i in range(len(items)):
        personal_part = load(work.contributions, i) * load(work.attention, i)
        store(work.contributions, i, personal_part + load(work.free_contributions, i))


@compiled_without_allocation
def _pool_sentences(
    layers: Layers, prior: np.ndarray, filters: np.ndarray, work: Workspace
) -> None:
    """Eqs. 8 to 13. Unlike words, the sentences differ from user to user."""
    count, size = len(prior), len(filters)
    personal, free = work.sentence_attention[:count], work.free_sentence_attention[:count]
    for s in range(count):
        store(personal, s, dot_lanes(work.groups[s], filters))
        logit = broadcast(layers.free_bias[SENTENCE])
        for k in range(size):
            logit += layers.free[SENTENCE, k] * load(work.groups, s * size + k)
        store(free, s, logit)
    apply_softmax(personal, layers.alphas[SENTENCE, 0], prior)
    apply_softmax(free, layers.alphas[SENTENCE, 1], prior)
    for k in range(size):
        personal_sum, free_sum = broadcast(0), broadcast(0)
        for s in range(count):
            personal_sum += load(personal, s) * load(work.groups, s * size + k)
            free_sum += load(free, s) * load(work.groups, s * size + k)
        store(work.personal_half, k, personal_sum)
        store(work.free_half, k, free_sum)
    _join_lanes(layers, layers.join[SENTENCE, 0], work.personal_half, work.story)
    _join_lanes(layers, layers.join[SENTENCE, 1], work.free_half, work.story_slopes)
    for k in range(size):
        store(work.story, k, load(work.story, k) + load(work.story_slopes, k))
    apply_tanh(work.story, layers.join_bias[SENTENCE], work.story_slopes)


@compiled_without_allocation
def _compute_sentence_contributions(layers: Layers, count: int, work: Workspace) -> None:
    """From the relevance in `work.story_slopes`. `work.group_slopes` receives each sentence's."""
    _join_lanes(layers, layers.join[SENTENCE, 0].T, work.story_slopes, work.personal_half)
    _join_lanes(layers, layers.join[SENTENCE, 1].T, work.story_slopes, work.free_half)
    size = len(work.story)
    for s in range(count):
        personal, free = load(work.sentence_attention, s), load(work.free_sentence_attention, s)
        total = broadcast(0)
        for k in range(size):
            relevance = personal * load(work.personal_half, k) + free * load(work.free_half, k)
            row = s * size + k
            store(work.group_slopes, row, load(work.group_slopes, row) * relevance)
            total += relevance * load(work.groups, row)
        store(work.sentence_contributions, s, total)


@compiled_without_allocation
def _store_attributions(
    out: np.ndarray, starts: np.ndarray, attention: np.ndarray, contributions: np.ndarray
) -> None:
    for lane in range(len(starts)):
        start = np.uint64(starts[lane])
        for i in range(np.uint64(len(attention))):
            out[start + i, 0], out[start + i, 1] = attention[i, lane], contributions[i, lane]


@compiled_without_allocation
def _run_tower(
    layers: Layers,
    tower: int,
    precomputed: tuple,
    prior: np.ndarray,
    gain: F32,
    filters: np.ndarray,
    first: int,
    last: int,
    outputs: tuple,
    work: Workspace,
) -> None:
    """Fill `outputs` for the pairs `first` to `last`, whose users are the lanes of `filters`."""
    scores, starts, attributions, embedding = outputs
    level, movie_filter = (WORD, CAST, TAG)[tower], filters[MOVIE + tower]
    _pool_groups(precomputed, filters[level], layers.alphas[level, 0], work)
    top, relevance = work.groups[0], work.group_slopes[0]
    if level == WORD:
        _pool_sentences(layers, prior, filters[SENTENCE], work)
        top, relevance = work.story, work.story_slopes
    for k in range(len(embedding)):
        embedding[k] = top[k, 0] * gain
    store(work.contributions, 0, dot_lanes(top, movie_filter) * gain)  # Eq. 20
    for pair in range(first, last):
        scores[pair, tower] = work.contributions[0, pair - first]
    if not len(attributions):
        return
    for k in range(len(relevance)):
        store(relevance, k, load(relevance, k) * load(movie_filter, k) * gain)
    if level == WORD:
        _compute_sentence_contributions(layers, len(prior), work)
        attention = work.sentence_attention[: len(prior)]
        rows = starts[SENTENCE][first:last]
        _store_attributions(attributions, rows, attention, work.sentence_contributions)
    _compute_contributions(precomputed, work)
    attention = work.attention[: len(precomputed[0])]
    _store_attributions(attributions, starts[level][first:last], attention, work.contributions)


@compiled
def _run_towers(
    layers: Layers,
    content: Content,
    filters: np.ndarray,
    movie_gates: np.ndarray,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    starts: np.ndarray,
    attributions: np.ndarray,
    embeddings: np.ndarray,
) -> np.ndarray:
    """`embeddings` is [movies, TOWERS, size], for each movie's first user, or has a size of 0."""
    size = filters.shape[2]
    scores, lanes = np.zeros((len(user_indices), 3), F32), np.zeros((FILTERS, size, LANES), F32)
    filter_rows, lane_rows = filters.reshape(-1, FILTERS * size), lanes.reshape(-1, LANES)
    work, first = _create_workspace(0, 0, size), 0
    while first < len(movie_indices):
        movie, last = movie_indices[first], first + 1
        while last < len(movie_indices) and movie_indices[last] == movie:
            last += 1
        prefetch_rows(filter_rows, user_indices[first : min(first + LANES, last)])
        bounds = content.word_offsets[
            content.sentence_offsets[movie] : content.sentence_offsets[movie + 1] + 1
        ]
        words = content.words[bounds[0] : bounds[-1]]
        cast = content.cast[content.cast_offsets[movie] : content.cast_offsets[movie + 1]]
        tags = content.tags[content.tag_offsets[movie] : content.tag_offsets[movie + 1]]
        towers = (
            _precompute_level(layers, WORD, layers.words, words, bounds - bounds[0]),
            _precompute_level(layers, CAST, layers.cast, cast, np.array([0, len(cast)])),
            _precompute_level(layers, TAG, layers.tags, tags, np.array([0, len(tags)])),
        )
        item_count = max(len(words), len(cast), len(tags), len(work.attention))
        group_count = max(len(bounds), len(work.groups))
        if item_count > len(work.attention) or group_count > len(work.groups):
            work = _create_workspace(item_count, group_count, size)
        prior = ((bounds[1:] - bounds[:-1]) ** layers.length_prior).astype(F32)
        for start in range(first, last, LANES):
            stop = min(start + LANES, last)
            gather_lanes(filter_rows, user_indices[start:stop], lane_rows)
            prefetch_rows(filter_rows, user_indices[stop : min(stop + LANES, last)])
            for tower, precomputed in enumerate(towers):
                if not len(precomputed[0]):
                    continue
                gain = F32(len(precomputed[0]) ** layers.gain_powers[tower])
                gain *= movie_gates[movie, tower]
                outputs = scores, starts, attributions, embeddings[movie, tower]
                _run_tower(
                    layers, tower, precomputed, prior, gain, lanes, start, stop, outputs, work
                )
        first = last
    return scores
