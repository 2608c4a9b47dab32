"""The removal test: take away what an explanation shows, score again, and measure the fall.

A movie's audience part, trend, gates and matched tokens are held fixed while its content changes,
and so is a user's context while their history changes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlam.data.content import Content
from mlam.data.interactions import Interactions
from mlam.data.ragged import get_row_indices, take_ragged
from mlam.data.users import Users
from mlam.explanation.ranker import ExplainingRanker
from mlam.model.kernel import compute_tower_scores
from mlam.model.layout import CAST, SENTENCE, WORD
from mlam.model.matches import compute_idf
from mlam.ranking.pair_scores import compute_pair_scores, compute_sparse_gates, get_level_offsets
from mlam.ranking.scorer import Scorer
from mlam.ranking.sparse_signals import SparseInputs, match_pairs
from mlam.ranking.user_batch import UserBatch

USER_COUNT = 150
ROWS_PER_USER = 10
# Removing each of n items in turn costs n², so longer histories and stories are skipped.
MAX_ITEMS = 2000
_TOKEN_TYPES = {"sentence": SENTENCE, "word": WORD, "cast member": CAST}


class FaithfulnessResult(NamedTuple):
    token_type: str
    selector: str
    lowered: float  # the share of rows whose score fell
    of_best: float  # the mean fall, as a share of the mean fall from the best possible removal
    row_count: int


class Removals(NamedTuple):
    drops: np.ndarray  # per removable item of one row
    shown_index: int
    attended_index: int


def measure_faithfulness(
    ranker: ExplainingRanker, interactions: Interactions, seed: int
) -> list[FaithfulnessResult]:
    """Measure the first-shown item of each type, on the rows of a sample of users that show one."""
    rng, scorer = np.random.default_rng(seed), ranker.scorer
    eligible = np.flatnonzero((interactions.counts > 0) & (interactions.counts <= MAX_ITEMS))
    idfs = [compute_idf(scorer.catalog.count_tokens(tower)) for tower in (0, 1)]
    removals: dict[str, list[Removals]] = {name: [] for name in (*_TOKEN_TYPES, "watch")}
    for user in rng.permutation(eligible)[:USER_COUNT]:
        user_batch = UserBatch.from_interactions(scorer, interactions.take(np.array([user])))
        movies = ranker.rank(user_batch)[0, :ROWS_PER_USER]
        movies = movies[movies >= 0]
        _, tokens, watches = ranker.explainer.attributor.attribute(user_batch, 0 * movies, movies)
        for name, level in _TOKEN_TYPES.items():
            shown = tokens[level].indices[:, 0]
            removals[name] += _remove_tokens(scorer, user_batch, level, movies, shown, idfs)
        removals["watch"] += _remove_watches(
            scorer, user_batch, movies, watches.movie_indices[:, 0]
        )
    return [
        result for name, rows in removals.items() if rows for result in _summarize(name, rows, rng)
    ]


def _remove_tokens(
    scorer: Scorer,
    user_batch: UserBatch,
    level: int,
    movies: np.ndarray,
    shown_tokens: np.ndarray,
    idfs: list[np.ndarray],
) -> Iterator[Removals]:
    offsets, tower, users = get_level_offsets(scorer)[level], int(level == CAST), 0 * movies
    matches = match_pairs(SparseInputs.from_batch(scorer, user_batch), users, movies)
    breakdown = compute_pair_scores(scorer, user_batch, users, movies, True, matches)
    gates = compute_sparse_gates(scorer, user_batch, users, movies)[:, tower]
    for pair, (movie, token) in enumerate(zip(movies, shown_tokens, strict=True)):
        content = scorer.catalog.content.take(movies[pair : pair + 1])
        if token < 0 or len(content.words) > MAX_ITEMS:
            continue
        start, stop = offsets[movie : movie + 2]
        attention = breakdown.attributions[breakdown.starts[level, pair] :][: stop - start, 0]
        # A word is removed from the whole story at once.
        labels = np.arange(stop - start)
        if level == WORD:
            labels = np.unique(content.words, return_inverse=True)[1]
        variants = _build_variants(content, level, labels)
        count = variants.movie_count
        scores = compute_tower_scores(
            scorer.base.layers,
            variants,
            user_batch.filters,
            scorer.movie_gates[[movie] * count],
            np.zeros(count, np.int32),
            np.arange(count, dtype=np.int32),
            np.zeros((4, 0), np.int64),
            np.zeros((0, 2), np.float32),
        )[:, tower]
        row = scorer.base.matches[tower].matrix[[movie]]
        ratios = _compute_tf_idf(variants, tower, idfs[tower], row.indices) / row.data
        signals = ratios @ matches.token_signals[pair, tower, : row.nnz]
        drops = breakdown.parts[pair, tower] - scores - gates[pair] * np.log1p(signals)
        yield Removals(drops, labels[token - start], labels[attention.argmax()])


def _build_variants(content: Content, level: int, labels: np.ndarray) -> Content:
    """Return copies of one movie, the i-th without the tokens of `level` that have the label i."""
    count = labels.max() + 1
    labels = labels[get_row_indices(content.word_offsets)] if level == SENTENCE else labels
    mask = (labels != np.arange(count)[:, None]).ravel()
    copies = content.take(np.zeros(count, int))
    return copies.filter_cast(mask) if level == CAST else copies.filter_words(mask)


def _compute_tf_idf(
    variants: Content, tower: int, idf: np.ndarray, tokens: np.ndarray
) -> np.ndarray:
    """Return [variants, tokens]."""
    offsets, indices = (
        (variants.cast_offsets, variants.cast)
        if tower
        else (variants.story_offsets, variants.words)
    )
    keys, columns = np.unique(np.r_[tokens, indices], return_inverse=True)
    counts = np.zeros((variants.movie_count, len(keys)))
    np.add.at(counts, (get_row_indices(offsets), columns[len(tokens) :]), 1)
    weights = (counts > 0) * (1 + np.log(counts.clip(1))) * idf[keys]
    return weights[:, columns[: len(tokens)]] / np.linalg.norm(weights, axis=1, keepdims=True).clip(
        1e-9
    )


def _remove_watches(
    scorer: Scorer, user_batch: UserBatch, movies: np.ndarray, shown_movies: np.ndarray
) -> Iterator[Removals]:
    history = user_batch.interactions
    count = len(history.movie_indices)
    copies = history.take(np.zeros(count, int))
    _, watch_indices = take_ragged(history.offsets, np.zeros(count, int))
    users = Users.from_interactions(copies.where(watch_indices != copies.user_indices))
    variants = UserBatch.from_users(scorer, users, contexts=user_batch.contexts.repeat(count, 0))
    scores = compute_pair_scores(scorer, user_batch, 0 * movies, movies).parts.sum(1)
    pairs = np.arange(count).repeat(len(movies)), np.tile(movies, count)
    drops = scores - compute_pair_scores(scorer, variants, *pairs).parts.sum(1).reshape(count, -1)
    # A watch has no attention. Its weight in the user embedding stands in.
    heaviest = int(user_batch.user_embeddings.watch_weights.argmax())
    for row, movie in zip(drops.T, shown_movies, strict=True):
        if movie >= 0:
            yield Removals(row, int(np.searchsorted(history.movie_indices, movie)), heaviest)


def _summarize(
    token_type: str, rows: list[Removals], rng: np.random.Generator
) -> Iterator[FaithfulnessResult]:
    drops = {
        "shown": np.array([row.drops[row.shown_index] for row in rows]),
        "attention": np.array([row.drops[row.attended_index] for row in rows]),
        "random": np.array([rng.choice(row.drops) for row in rows]),
        "best": np.array([row.drops.max() for row in rows]),
    }
    best = max(float(drops["best"].mean()), 1e-12)
    for selector, values in drops.items():
        lowered, of_best = float((values > 0).mean()), float(values.mean()) / best
        yield FaithfulnessResult(token_type, selector, lowered, of_best, len(rows))
