"""Selects the words, sentences, people and tags that raise a score most.

A token is selected only if its contribution is positive and the score would be lower without it.
The second follows from the scoring pass too: the other tokens would split its attention.
"""

from typing import NamedTuple, Self

import numpy as np

from mlam.data.ragged import get_row_indices
from mlam.model.compilation import compiled
from mlam.model.layout import CAST, MOVIE, SENTENCE, TAG, WORD
from mlam.ranking.pair_scores import ScoreBreakdown, get_level_offsets
from mlam.ranking.scorer import Scorer

_SELECTED_COUNTS = {WORD: 6, SENTENCE: 2, CAST: 3, TAG: 3}
_TOWERS = {WORD: 0, SENTENCE: 0, CAST: 1, TAG: 2}
# A word ranks by its effect above the mean user's, or by this share of its effect if that is more.
_MIN_PERSONAL_SHARE = 0.25


class TokenAttributions(NamedTuple):
    """Each [pairs, selected], best first. `indices` are catalog tokens, padded with -1."""

    indices: np.ndarray
    attention: np.ndarray
    effect: np.ndarray

    @classmethod
    def create_empty(cls, pair_count: int, level: int) -> Self:
        attention, effect = np.zeros((2, pair_count, _SELECTED_COUNTS[level]), np.float32)
        return cls(np.full(effect.shape, -1, np.int32), attention, effect)


class LevelDescription(NamedTuple):
    """What selection needs to know of one level's tokens, whoever the user is."""

    offsets: np.ndarray
    fractions: np.ndarray  # of its tower's tokens
    first_indices: np.ndarray  # the movie's first token with the same text, which sums the effects
    mean_effects: np.ndarray  # for the mean user
    priorities: np.ndarray  # 0 is never selected
    remaining_gains: np.ndarray  # the tower's gain without the token, over its gain with it
    is_attended: bool  # whether a token's attention is its weight in the whole tower


def describe_levels(
    scorer: Scorer, word_priorities: np.ndarray, tag_priorities: np.ndarray
) -> dict[int, LevelDescription]:
    content, layers, model = scorer.catalog.content, scorer.base.layers, scorer.model
    levels = {}
    for level, offsets in enumerate(get_level_offsets(scorer)):
        movies = get_row_indices(offsets)
        sizes = np.diff(content.story_offsets if level == SENTENCE else offsets)[movies]
        power = float(layers.gain_powers[_TOWERS[level]])
        counts: np.ndarray = np.ones(len(movies))
        first_indices: np.ndarray = np.arange(len(movies))
        mean_effects, priorities = 0 * counts, tag_priorities if level == TAG else counts
        if level == SENTENCE:
            counts = np.diff(content.word_offsets)
        elif level == WORD:
            _, firsts, groups, counts = np.unique(movies << 32 | content.words, True, True, True)
            first_indices, counts, priorities = firsts[groups], counts[groups], word_priorities
            if not model.user_ids:
                mean_filter = model.compute_filters(model.mean_user_embedding[None])[0, MOVIE]
                mean_effects = (layers.words @ mean_filter)[content.words] * counts
                mean_effects *= sizes ** (power - 1) * scorer.movie_gates[movies, 0]
        levels[level] = LevelDescription(
            offsets,
            (counts / sizes).astype(np.float32),
            first_indices.astype(np.int32),
            mean_effects.astype(np.float32),
            priorities.astype(np.float32),
            np.where(counts < sizes, (1 - counts / sizes).clip(1e-9) ** power, 0).astype(
                np.float32
            ),
            level != WORD,
        )
    return levels


def select_tokens(
    description: LevelDescription,
    level: int,
    breakdown: ScoreBreakdown,
    movie_indices: np.ndarray,
    user_scales: np.ndarray,
    output_rows: np.ndarray,
    out: TokenAttributions,
) -> None:
    """Fill `output_rows` of `out` for the pairs of `breakdown`, but none whose user scale is 0."""
    totals, starts = breakdown.parts[:, _TOWERS[level]].copy(), breakdown.starts[level]
    pairs = movie_indices, totals, user_scales, starts, output_rows
    _select_tokens(description, breakdown.attributions, pairs, out)


@compiled
def _select_tokens(
    tokens: LevelDescription, attributions: np.ndarray, pairs: tuple, out: TokenAttributions
) -> None:
    movie_indices, totals, user_scales, starts, output_rows = pairs
    offsets, fractions, first_indices, mean_effects, priorities, gains, is_attended = tokens
    out_indices, out_attention, out_effect = out
    keys = np.empty(out_indices.shape[1], np.float32)  # descending
    effects = np.empty(np.diff(offsets).max(), np.float32)
    for pair, movie in enumerate(movie_indices):
        if not user_scales[pair]:
            continue
        offset, start, row = offsets[movie], starts[pair], output_rows[pair]
        count = offsets[movie + 1] - offset
        for index in range(count):
            effects[index] = 0
            effects[first_indices[offset + index] - offset] += attributions[start + index, 1]
        keys[:] = 0
        for index in range(count):
            token, effect, attention = (
                offset + index,
                effects[index],
                attributions[start + index, 0],
            )
            personal_effect = effect - mean_effects[token] * user_scales[pair]
            key = max(personal_effect, np.float32(_MIN_PERSONAL_SHARE) * effect) * priorities[token]
            if key <= keys[-1] or effect <= 0:
                continue
            rest = np.float32(1) - fractions[token]
            weight = np.float32(1) - attention if is_attended else rest
            # Without a rise in the weight of the others there is nothing to check.
            if (totals[pair] - effect) / weight >= totals[pair] or totals[pair] <= 0:
                scale = gains[token] / weight if rest > 0 else np.float32(0)
                if (totals[pair] - effect) * scale >= totals[pair]:
                    continue
            rank = len(keys) - 1
            while rank and keys[rank - 1] < key:
                keys[rank], out_indices[row, rank] = keys[rank - 1], out_indices[row, rank - 1]
                out_attention[row, rank] = out_attention[row, rank - 1]
                out_effect[row, rank] = out_effect[row, rank - 1]
                rank -= 1
            keys[rank], out_indices[row, rank] = key, token
            out_attention[row, rank], out_effect[row, rank] = attention, effect
