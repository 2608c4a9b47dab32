"""Exact scores of (user, movie) pairs, in their five parts."""

from typing import NamedTuple

import numpy as np

from mlam.data.content import Content
from mlam.data.ragged import build_offsets
from mlam.model import layout
from mlam.model.compilation import compiled
from mlam.model.kernel import compute_tower_scores
from mlam.model.sparse import compute_pair_products, dot_rows
from mlam.ranking.scorer import Scorer
from mlam.ranking.sparse_signals import PairMatches, SparseInputs, match_pairs
from mlam.ranking.user_batch import UserBatch

SCORE_PARTS = ("story_score", "cast_score", "tag_score", "audience_score", "trend_score")


class ScoreBreakdown(NamedTuple):
    """Pair `p` has a row of (attention, contribution) in `attributions` for each of its tokens of a
    level, in the catalog's order, from row `starts[level, p]`."""

    parts: np.ndarray  # [pairs, parts]
    starts: np.ndarray  # [levels, pairs]
    attributions: np.ndarray


def is_tied(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return where scores are equal but for rounding, which depends on the rest of the batch."""
    return np.isclose(first, second, rtol=0, atol=1e-5)


def get_level_offsets(scorer: Scorer) -> list[np.ndarray]:
    """Return where each movie's tokens start, for each level of attention."""
    words, cast, tags = scorer.catalog.offsets
    return [words, scorer.catalog.content.sentence_offsets, cast, tags]


def compute_gated_towers(
    scorer: Scorer,
    user_batch: UserBatch,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    with_attributions: bool = False,
) -> ScoreBreakdown:
    """Return the three tower scores of each pair, with personal attention and the movie's gates."""
    order = np.argsort(movie_indices)
    users, movies = user_indices[order].astype(np.int32), movie_indices[order].astype(np.int32)
    starts, attributions = np.zeros((4, 0), np.int64), np.zeros((0, 2), np.float32)
    if with_attributions:
        sizes = np.stack([np.diff(offsets)[movies] for offsets in get_level_offsets(scorer)])
        bounds = build_offsets(sizes.ravel())
        starts, attributions = bounds[:-1].reshape(4, -1), np.empty((bounds[-1], 2), np.float32)
    towers = np.empty((len(users), layout.TOWERS), np.float32)
    towers[order] = compute_tower_scores(
        scorer.base.layers,
        scorer.catalog.content,
        user_batch.filters,
        scorer.movie_gates,
        users,
        movies,
        starts,
        attributions,
    )
    if with_attributions:
        starts[:, order] = starts.copy()
    return ScoreBreakdown(towers, starts, attributions)


def add_personal_attention(
    scorer: Scorer,
    user_batch: UserBatch,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    retrieval_scores: np.ndarray,
) -> np.ndarray:
    """Return the exact scores of pairs, given their scores from `retrieve`."""
    towers = compute_gated_towers(scorer, user_batch, user_indices, movie_indices).parts.sum(1)
    vectors = user_batch.user_embeddings.vectors
    neutral = compute_pair_products(vectors, scorer.content_embeddings, user_indices, movie_indices)
    return retrieval_scores + (towers - neutral)


def compute_sparse_gates(
    scorer: Scorer, user_batch: UserBatch, user_indices: np.ndarray, movie_indices: np.ndarray
) -> np.ndarray:
    """Return [pairs, SPARSE_SIGNALS]: the factor of each signal's logarithm."""
    movie_gates = scorer.movie_gates[movie_indices, layout.FIRST_SPARSE_GATE :]
    return user_batch.sparse_gates[user_indices] * movie_gates


def compute_pair_scores(
    scorer: Scorer,
    user_batch: UserBatch,
    user_indices: np.ndarray,
    movie_indices: np.ndarray,
    with_attributions: bool = False,
    matches: PairMatches | None = None,
) -> ScoreBreakdown:
    """Score pairs in any order. `matches` spares computing their sparse signals again."""
    users, movies = user_indices.astype(np.int32), movie_indices.astype(np.int32)
    if matches is None:
        matches = match_pairs(SparseInputs.from_batch(scorer, user_batch), users, movies)
    towers, starts, attributions = compute_gated_towers(
        scorer, user_batch, users, movies, with_attributions
    )
    sparse_scores = compute_sparse_gates(scorer, user_batch, users, movies) * np.log1p(
        matches.signals
    )
    tag_gates = scorer.movie_gates[movies, layout.TAG_MATCH_GATE]

    def multiply(user_vectors: np.ndarray, movie_vectors: np.ndarray) -> np.ndarray:
        return compute_pair_products(user_vectors, movie_vectors, users, movies)

    parts = np.empty((len(users), len(SCORE_PARTS)), np.float32)
    parts[:, :2] = towers[:, :2] + sparse_scores[:, : layout.CO_WATCH]
    parts[:, 2] = towers[:, 2] + tag_gates * multiply(
        user_batch.tag_embeddings, scorer.base.tag_embeddings
    )
    parts[:, 3] = multiply(user_batch.user_embeddings.vectors, scorer.audience_embeddings)
    parts[:, 3] += sparse_scores[:, layout.CO_WATCH] + sparse_scores[:, layout.SUCCESSOR]
    parts[:, 4] = multiply(user_batch.contexts, scorer.trend_vectors)
    if user_batch.score_offsets is not None and len(users):
        parts[:, 4] += user_batch.score_offsets[users, movies]
    if with_attributions:
        story, cast = scorer.base.matches
        _attribute_matches(
            scorer.catalog.content,
            ((story.slots, story.shares), (cast.slots, cast.shares)),
            (user_batch.tag_embeddings, scorer.base.tag_vectors, tag_gates),
            matches.token_signals,
            sparse_scores / np.maximum(matches.signals, np.float32(1e-20)),
            users,
            movies,
            starts,
            attributions,
        )
    return ScoreBreakdown(parts, starts, attributions)


@compiled
def _attribute_matches(
    content: Content,
    token_slots: tuple,
    tag_inputs: tuple,
    token_signals: np.ndarray,
    score_ratios: np.ndarray,
    users: np.ndarray,
    movies: np.ndarray,
    starts: np.ndarray,
    attributions: np.ndarray,
) -> None:
    """Add each match's score to its tokens, in proportion to their signals."""
    (word_slots, word_shares), (cast_slots, cast_shares) = token_slots
    user_tags, tag_vectors, tag_gates = tag_inputs
    for pair in range(len(movies)):
        movie = movies[pair]
        ratio = score_ratios[pair, layout.STORY_MATCH]
        if ratio:
            word_row, sentence_row = starts[layout.WORD, pair], starts[layout.SENTENCE, pair]
            for sentence in range(
                content.sentence_offsets[movie], content.sentence_offsets[movie + 1]
            ):
                for word in range(
                    content.word_offsets[sentence], content.word_offsets[sentence + 1]
                ):
                    if word_slots[word] >= 0:
                        score = token_signals[pair, 0, word_slots[word]] * word_shares[word] * ratio
                        attributions[word_row, 1] += score
                        attributions[sentence_row, 1] += score
                    word_row += 1
                sentence_row += 1
        ratio = score_ratios[pair, layout.CAST_MATCH]
        if ratio:
            row = starts[layout.CAST, pair] - content.cast_offsets[movie]
            for person in range(content.cast_offsets[movie], content.cast_offsets[movie + 1]):
                if cast_slots[person] >= 0:
                    signal = token_signals[pair, 1, cast_slots[person]] * cast_shares[person]
                    attributions[row + person, 1] += signal * ratio
        row = starts[layout.TAG, pair] - content.tag_offsets[movie]
        for tag in range(content.tag_offsets[movie], content.tag_offsets[movie + 1]):
            attributions[row + tag, 1] += tag_gates[pair] * dot_rows(
                user_tags, users[pair], tag_vectors, tag
            )
