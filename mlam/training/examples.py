"""Training examples for the gates: each user's next watches and sampled negatives, with signals."""

from typing import NamedTuple, Self

import numpy as np

from mlam.data.interactions import Interactions
from mlam.model.compilation import compiled
from mlam.model.layout import PROFILES, SPARSE_SIGNALS, TOWERS
from mlam.model.sparse import compute_pair_products
from mlam.ranking.activity import RECENT
from mlam.ranking.pair_scores import compute_gated_towers
from mlam.ranking.scorer import Scorer
from mlam.ranking.sparse_signals import (
    SignalRows,
    SparseInputs,
    TokenProfile,
    accumulate_signal,
    build_postings,
)
from mlam.ranking.statistics import hash_users
from mlam.ranking.user_batch import UserBatch, build_profiles
from mlam.training.factorization import order_movies
from mlam.training.splits import Split

# A window has as many users as give this many pairs with the catalog, within the range.
_WINDOW_PAIRS, _USER_COUNT_RANGE = 60_000_000, (2000, 6000)
_MAX_POSITIVES = 20
_MAX_NEGATIVES = 180
_BLOCK_SCORES = 1_000_000


class Examples(NamedTuple):
    """One window. Each user has a row of candidates: their next watches, and negatives."""

    user_indices: np.ndarray  # in the window's split
    movie_features: np.ndarray  # [movies, MOVIE_FEATURES]
    contexts: np.ndarray  # [users, USER_FEATURES]
    movie_indices: np.ndarray  # [users, candidates]
    labels: np.ndarray  # [users, candidates]: 1 for a next watch
    log_probabilities: np.ndarray  # [users, candidates], of being sampled; infinity pads a row
    dense: np.ndarray  # [users, TOWERS + 2, PROFILES, candidates], in the order of the movie gates
    attention_changes: np.ndarray  # [users, TOWERS, candidates]: what personal attention adds
    sparse: np.ndarray  # [users, SPARSE_SIGNALS, PROFILES, candidates]
    attended_matches: np.ndarray  # [users, 2, PROFILES, candidates]: what full attention adds

    @classmethod
    def from_window(cls, scorer: Scorer, window: Split, seed: int) -> Self:
        """`scorer` holds the signals as of the window's start, with initial gates."""
        movie_count, rng = len(scorer.catalog), np.random.default_rng(seed)
        user_indices = window.test_user_indices
        max_users = np.clip(_WINDOW_PAIRS // movie_count, *_USER_COUNT_RANGE)
        user_indices = user_indices[np.argsort(hash_users(window.train)[user_indices])[:max_users]]
        columns = order_movies(window.train, np.diff(scorer.catalog.content.story_offsets))
        if window.candidates is not None:
            columns = columns[np.isin(columns, window.candidates)]
        postings = build_postings(scorer, columns)
        block_count = -(-len(user_indices) * movie_count // _BLOCK_SCORES)
        blocks = [
            _build_block(
                scorer, window.train.take(block), window.test.take(block), columns, postings, rng
            )
            for block in np.array_split(user_indices, min(block_count, len(user_indices)))
        ]
        movies, labels, log_probabilities, sparse = map(np.concatenate, zip(*blocks, strict=True))
        interactions = window.train.take(user_indices)
        user_batch = UserBatch.from_interactions(scorer, interactions)
        return cls(
            user_indices,
            scorer.movie_features,
            user_batch.contexts[:, :-1].copy(),
            movies,
            labels,
            log_probabilities,
            _compute_dense_signals(scorer, interactions, movies),
            _compute_attention_changes(scorer, user_batch, movies),
            sparse[:, :SPARSE_SIGNALS],
            sparse[:, SPARSE_SIGNALS:] - sparse[:, :2],
        )


def _build_block(
    scorer: Scorer,
    train: Interactions,
    test: Interactions,
    columns: np.ndarray,
    postings: SignalRows,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return some users' candidates, labels, log probabilities and sparse signals."""
    movie_count, user_batch = len(scorer.catalog), UserBatch.from_interactions(scorer, train)
    inputs = SparseInputs.from_batch(scorer, user_batch)
    # Per profile and user: the signals without attention, then the matches with all of it.
    signals = np.zeros((2, PROFILES, len(train), SPARSE_SIGNALS, len(columns)), np.float32)
    for profile, weights in enumerate(build_profiles(scorer, train).sparse_weights):
        weights = np.repeat(weights[:, None], SPARSE_SIGNALS, 1)
        for share in 0, 1:
            variant = inputs._replace(
                weights=weights, attention_shares=np.full(2, share, np.float32)
            )
            _accumulate_block(
                variant, postings, TokenProfile.from_inputs(variant), signals[share, profile]
            )
    counts = scorer.activity.counts
    popularity = _normalize(counts[RECENT, columns]) + _normalize(scorer.watcher_counts[columns])
    popularity = (popularity + 0.1 / len(columns)).astype(np.float32) ** 0.75
    dense = user_batch.user_embeddings.vectors @ scorer.encoded.movie_embeddings[columns].T
    evidence = _normalize(dense.clip(0) ** 2) + _normalize(np.square(signals[0].sum(0))).mean(1)
    proposal = 0.5 * _normalize(popularity) + 0.45 * _normalize(evidence * np.sqrt(popularity))
    proposal += 0.05 / len(columns)
    proposal *= train.matrix(movie_count)[:, columns].toarray() == 0
    positive_mask = test.matrix(movie_count)[:, columns].toarray() > 0
    negative_count = min(_MAX_NEGATIVES, max(len(columns) // 4, 10))
    selected, labels, log_probabilities = _sample_candidates(
        _normalize(proposal), positive_mask, rng.random((len(train), 2)), negative_count
    )
    gathered = np.take_along_axis(signals, selected[None, None, :, None], -1).transpose(
        2, 0, 3, 1, 4
    )
    sparse = np.concatenate([gathered[:, 0], gathered[:, 1, :2]], 1)
    return columns[selected], labels, log_probabilities, sparse


def _compute_dense_signals(
    scorer: Scorer, interactions: Interactions, movie_indices: np.ndarray
) -> np.ndarray:
    encoded, profiles = scorer.encoded, build_profiles(scorer, interactions)
    users = np.repeat(np.arange(len(interactions)), movie_indices.shape[1])
    residuals = encoded.movie_embeddings - encoded.tower_embeddings.sum(0)
    signals = np.empty(
        (len(interactions), TOWERS + 2, PROFILES, movie_indices.shape[1]), np.float32
    )
    for profile, embeddings in enumerate(profiles.embeddings):
        tag_weights = interactions.matrix(len(residuals), profiles.sparse_weights[profile])
        factors = [(embeddings, movies) for movies in (*encoded.tower_embeddings, residuals)]
        factors.append((tag_weights @ encoded.tag_embeddings, encoded.tag_embeddings))
        for index, (left, right) in enumerate(factors):
            products = compute_pair_products(left, right, users, movie_indices.ravel())
            signals[:, index, profile] = products.reshape(movie_indices.shape)
    return signals


def _compute_attention_changes(
    scorer: Scorer, user_batch: UserBatch, movie_indices: np.ndarray
) -> np.ndarray:
    """For a user embedding of unit scale. The initial movie gates are 1."""
    users, movies = (
        np.repeat(np.arange(len(user_batch)), movie_indices.shape[1]),
        movie_indices.ravel(),
    )
    vectors, scales, _ = user_batch.user_embeddings
    changes = compute_gated_towers(scorer, user_batch, users, movies).parts
    for tower, embeddings in enumerate(scorer.base.tower_embeddings):
        changes[:, tower] -= compute_pair_products(vectors, embeddings, users, movies)
    changes = changes.reshape(*movie_indices.shape, TOWERS).transpose(0, 2, 1)
    return changes / scales[:, None, None]


def _normalize(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum(-1, keepdims=True) + np.float32(1e-30))


@compiled
def _accumulate_block(
    inputs: SparseInputs, postings: SignalRows, profile: TokenProfile, out: np.ndarray
) -> None:
    for user in range(len(out)):
        for signal in range(SPARSE_SIGNALS):
            accumulate_signal(inputs, postings, signal, user, profile, out[user, signal])


@compiled
def _sample_candidates(
    proposal: np.ndarray, positive_mask: np.ndarray, phases: np.ndarray, negative_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample each row's positives uniformly and its negatives by `proposal`, systematically."""
    shape = len(proposal), _MAX_POSITIVES + negative_count + 2
    selected, labels = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    log_probabilities = np.full(shape, np.inf, np.float32)
    for user in range(len(proposal)):
        positive_rate = min(_MAX_POSITIVES / max(positive_mask[user].sum(), 1), 1.0)
        positive_phase, negative_phase, count = phases[user, 0], phases[user, 1], 0
        for column in range(proposal.shape[1]):
            if positive_mask[user, column]:
                positive_phase += positive_rate
                if positive_phase >= 1:
                    positive_phase -= 1
                    selected[user, count], labels[user, count] = column, 1
                    log_probabilities[user, count] = 0
                    count += 1
                    continue
            probability = min(proposal[user, column] * negative_count, 1.0)
            negative_phase += probability
            if negative_phase >= 1:
                negative_phase -= 1
                selected[user, count], log_probabilities[user, count] = column, np.log(probability)
                count += 1
    return selected, labels, log_probabilities
