"""Scored and explained pairs as the Arrow columns of the recommendations table."""

import numpy as np
import pyarrow as pa

from mlam.data.catalog import Tokens
from mlam.data.ragged import build_offsets
from mlam.explanation.arrays import take_encoded
from mlam.explanation.attribution import Attributor, PairAttributions, TokenAttributions
from mlam.explanation.evidence import EvidenceIndex
from mlam.explanation.lines import render_reasons
from mlam.explanation.selection import PairEvidence, select_reasons
from mlam.model.layout import CAST, SENTENCE, TAG, WORD
from mlam.ranking.candidates import FOR_YOU, NEW_RELEASES
from mlam.ranking.pair_scores import SCORE_PARTS, is_tied
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch
from mlam.settings import ReasonSettings

# The most entries that each list column holds.
SENTENCE_COUNT, WORD_COUNT, CAST_COUNT, WATCH_COUNT = 2, 3, 2, 2


class Explainer:
    """Raises SettingsError if `settings` has an invalid template or reason type."""

    def __init__(self, scorer: Scorer, settings: ReasonSettings) -> None:
        self.scorer = scorer
        self.evidence = EvidenceIndex.from_scorer(scorer, settings)
        self.attributor = Attributor(
            scorer, self.evidence.word_ratings.priorities, self.evidence.token_genres >= 0
        )

    def explain_lists(
        self,
        user_batch: UserBatch,
        lists: np.ndarray,
        shelf_name: str = FOR_YOU,
        *,
        promoted_mask: np.ndarray | None = None,
    ) -> pa.Table:
        """Return one row for each movie of `lists`, by user and rank.

        Args:
            user_batch: The users of `lists`.
            lists: [users, k] catalog indices, padded with -1.
            shelf_name: Decides which line is true of a movie when nothing personal is.
            promoted_mask: [users, k]: the positions that a promotion filled.
        """
        user_indices, columns = np.nonzero(lists >= 0)
        if promoted_mask is None:
            promoted_mask = np.zeros(lists.shape, bool)
        return self._build_table(
            user_batch,
            user_indices,
            lists[user_indices, columns],
            ranks=columns + 1,
            list_ids=user_indices,
            promoted_mask=promoted_mask[user_indices, columns],
            is_new_shelf=shelf_name == NEW_RELEASES,
        )

    def explain_pairs(
        self,
        user_batch: UserBatch,
        user_indices: np.ndarray,
        movie_indices: np.ndarray,
        ranks: np.ndarray,
    ) -> pa.Table:
        """Return one row for each pair, explained on its own. Pairs must be grouped by user."""
        return self._build_table(
            user_batch,
            user_indices,
            movie_indices,
            ranks=ranks,
            list_ids=np.arange(len(ranks)),
            promoted_mask=np.zeros(len(ranks), bool),
            is_new_shelf=False,
        )

    def _build_table(
        self,
        user_batch: UserBatch,
        user_indices: np.ndarray,
        movie_indices: np.ndarray,
        *,
        ranks: np.ndarray,
        list_ids: np.ndarray,
        promoted_mask: np.ndarray,
        is_new_shelf: bool,
    ) -> pa.Table:
        catalog, evidence = self.scorer.catalog, self.evidence
        attributions = self.attributor.attribute(user_batch, user_indices, movie_indices)
        tokens, watches = attributions.tokens, attributions.watches
        word_keys, person_keys, genre_indices = self._get_token_keys(attributions)
        story_parts, cast_parts = attributions.parts[:, :2].clip(1e-6).T
        pairs = PairEvidence(
            np.ascontiguousarray(list_ids, np.int64),
            movie_indices.astype(np.int32),
            user_batch.personal_mask[user_indices],
            promoted_mask,
            story_parts / (story_parts + cast_parts),
            word_keys,
            person_keys,
            genre_indices,
            watches.movie_indices,
            watches.effect,
            watches.similarities,
        )
        selection = select_reasons(evidence, pairs, is_new_shelf)
        reasons = render_reasons(evidence, selection, catalog.ids)
        watch_indices = watches.movie_indices[:, :WATCH_COUNT]
        watch_mask = watch_indices >= 0
        return pa.table(
            {
                "user_id": take_encoded(user_batch.interactions.user_ids, user_indices),
                "rank": ranks.astype(np.int32),
                "movie_id": take_encoded(catalog.ids, movie_indices),
                "title": take_encoded(catalog.titles, movie_indices),
                "score": _equalize_ties(attributions.parts.sum(1), list_ids),
                **dict(zip(SCORE_PARTS, attributions.parts.T, strict=True)),
                "reason": reasons["reason"],
                "reason_type": reasons["reason_type"],
                "sentences": _build_token_lists(
                    catalog.sentences, tokens[SENTENCE], SENTENCE_COUNT
                ),
                "words": _build_token_lists(catalog.words, tokens[WORD], WORD_COUNT),
                "cast_members": _build_token_lists(catalog.cast, tokens[CAST], CAST_COUNT),
                "because_watched": _build_struct_lists(
                    watch_mask,
                    movie_id=take_encoded(catalog.ids, watch_indices[watch_mask]),
                    title=take_encoded(catalog.titles, watch_indices[watch_mask]),
                    effect=pa.array(watches.effect[:, :WATCH_COUNT][watch_mask]),
                ),
                "reason_parts": reasons["reason_parts"],
            }
        )

    def _get_token_keys(self, attributions: PairAttributions) -> list[np.ndarray]:
        """Return the attributed words, people and genres as `PairEvidence` holds them."""
        content, keys = self.scorer.catalog.content, []
        for level, token_keys in (
            (WORD, content.words),
            (CAST, content.cast),
            (TAG, self.evidence.token_genres),
        ):
            indices = attributions.tokens[level].indices
            keys.append(np.full(indices.shape, -1, np.int32))
            keys[-1][indices >= 0] = token_keys[indices[indices >= 0]]
        return keys


def _equalize_ties(scores: np.ndarray, list_ids: np.ndarray) -> np.ndarray:
    """Give a list's tied scores the first one's value, so that sorting by score gives the ranks."""
    first_mask = ~is_tied(scores, np.roll(scores, 1)) | (np.diff(list_ids, prepend=-1) != 0)
    return scores[first_mask][np.cumsum(first_mask) - 1]


def _build_token_lists(texts: Tokens, tokens: TokenAttributions, count: int) -> pa.Array:
    indices, attention, effect = (values[:, :count] for values in tokens)
    mask = indices >= 0
    return _build_struct_lists(
        mask,
        text=take_encoded(texts.spellings, texts.spelling_indices[indices[mask]]),
        attention=pa.array(attention[mask]),
        effect=pa.array(effect[mask]),
    )


def _build_struct_lists(mask: np.ndarray, **fields: pa.Array) -> pa.Array:
    """`fields` have one value for each true entry of `mask` ([rows, entries])."""
    structs = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(build_offsets(mask.sum(1)).astype(np.int32), structs)
