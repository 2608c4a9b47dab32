"""Selects, from a scoring pass, the tokens and watches that raise each score most."""

from typing import NamedTuple

import numpy as np

from mlam.explanation.token_attribution import (
    TokenAttributions,
    describe_levels,
    select_tokens,
)
from mlam.explanation.watch_attribution import WatchAttributions, attribute_watches
from mlam.ranking.pair_scores import SCORE_PARTS, compute_pair_scores
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch

__all__ = ["Attributor", "PairAttributions", "TokenAttributions", "WatchAttributions"]

# A pass with attributions keeps two numbers for each word of each pair; this bounds them.
_MAX_PASS_WORDS = 4_000_000


class PairAttributions(NamedTuple):
    parts: np.ndarray  # [pairs, parts]
    tokens: dict[int, TokenAttributions]  # by level
    watches: WatchAttributions


class Attributor:
    def __init__(
        self, scorer: Scorer, word_priorities: np.ndarray, tag_priorities: np.ndarray
    ) -> None:
        """The priorities, one per catalog token, multiply its effect when tokens are ranked."""
        self.scorer, self.levels = scorer, describe_levels(scorer, word_priorities, tag_priorities)

    def attribute(
        self, user_batch: UserBatch, user_indices: np.ndarray, movie_indices: np.ndarray
    ) -> PairAttributions:
        """Score and attribute pairs that are grouped by user."""
        scorer, users, movies = (
            self.scorer,
            user_indices.astype(np.int32),
            movie_indices.astype(np.int32),
        )
        watches, matches = attribute_watches(scorer, user_batch, users, movies)
        parts = np.empty((len(users), len(SCORE_PARTS)), np.float32)
        tokens = {level: TokenAttributions.create_empty(len(users), level) for level in self.levels}
        # The kernel is fastest on many pairs of one movie.
        order = np.argsort(movies, kind="stable")
        sizes = np.diff(scorer.catalog.content.story_offsets)[movies[order]] + 20
        for pairs in np.split(
            order, np.flatnonzero(np.diff(sizes.cumsum() // _MAX_PASS_WORDS)) + 1
        ):
            breakdown = compute_pair_scores(
                scorer, user_batch, users[pairs], movies[pairs], True, matches.take(pairs)
            )
            parts[pairs] = breakdown.parts
            scales = (user_batch.user_embeddings.scales * user_batch.personal_mask)[users[pairs]]
            for level, description in self.levels.items():
                select_tokens(
                    description, level, breakdown, movies[pairs], scales, pairs, tokens[level]
                )
        return PairAttributions(parts, tokens, watches)
