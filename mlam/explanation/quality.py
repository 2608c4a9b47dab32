"""Measures reason lines from the stored columns alone, sharing no logic with their selection."""

import re
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlam.data.ids import find_indices
from mlam.data.tokenization import normalize_word
from mlam.model.user_embeddings import find_disliked
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch

PERSONAL_TYPES = ("story", "cast", "tags", "audience")
_WINDOW_SIZE, _MAX_REPEATS = 10, 2


class ReasonQuality(NamedTuple):
    line_count: int
    personal_share: float  # of all lines
    grounded_share: float  # of the personal lines; 1 if there are none
    repeated_list_share: float  # of the lists: a personal line more than twice in ten rows
    mean_length: float
    max_length: int
    story_or_cast_share: float  # of all lines


def measure_reasons(scorer: Scorer, user_batch: UserBatch, table: pa.Table) -> ReasonQuality:
    """`table` is what `Explainer.explain_lists` returned for `user_batch`.

    A personal line is grounded if it names a watch that its user did not dislike, and if each
    word, person or genre in it belongs both to that watch and to the recommended movie.
    """
    rows = table.select(
        ["user_id", "movie_id", "reason", "reason_type", "reason_parts"]
    ).to_pylist()
    personal_rows = [row for row in rows if row["reason_type"] in PERSONAL_TYPES]
    interactions, movie_ids = user_batch.interactions, scorer.catalog.ids
    liked = interactions.where(~find_disliked(interactions, scorer.model.rating_scale))
    user_indices = find_indices([row["user_id"] for row in personal_rows], liked.user_ids)
    movie_indices = find_indices([row["movie_id"] for row in personal_rows], movie_ids)
    watch_indices = find_indices([r["reason_parts"]["movie_id"] for r in personal_rows], movie_ids)
    liked_mask = liked.has(user_indices, watch_indices)
    grounded = [
        is_liked and _has_values(scorer, row, movie) and _has_values(scorer, row, watch)
        for row, is_liked, movie, watch in zip(
            personal_rows, liked_mask, movie_indices, watch_indices, strict=True
        )
    ]
    repeated = [_has_repeats(list(group)) for _, group in groupby(rows, itemgetter("user_id"))]
    lengths, line_count = [len(row["reason"]) for row in rows], max(len(rows), 1)
    return ReasonQuality(
        line_count=len(rows),
        personal_share=len(personal_rows) / line_count,
        grounded_share=float(np.mean(grounded)) if grounded else 1.0,
        repeated_list_share=sum(repeated) / max(len(repeated), 1),
        mean_length=sum(lengths) / line_count,
        max_length=max(lengths, default=0),
        story_or_cast_share=sum(r["reason_type"] in ("story", "cast") for r in rows) / line_count,
    )


def _has_values(scorer: Scorer, row: dict[str, Any], movie_index: int) -> bool:
    """Return whether a movie has every word, person and genre that `row`'s reason names."""
    catalog, parts = scorer.catalog, row["reason_parts"]
    named = parts["words"] or [], [parts["person"]], [parts["genre"]]
    for values, vocabulary, keys, offsets in zip(
        named, catalog.vocabulary, catalog.token_indices, catalog.offsets, strict=True
    ):
        if expected := set(map(_normalize_value, filter(None, values))):
            own_keys = keys[offsets[movie_index] : offsets[movie_index + 1]]
            if not expected <= {_normalize_value(vocabulary[key]) for key in own_keys}:
                return False
    return True


def _normalize_value(text: str) -> str:
    """Drop case, punctuation and a qualifier in parentheses, as in "Jack Taylor (actor)"."""
    return re.sub(r"\([^()]*\)\s*$|\W", "", normalize_word(text))


def _has_repeats(rows: list[dict[str, Any]]) -> bool:
    lines = [row["reason"] if row["reason_type"] in PERSONAL_TYPES else None for row in rows]
    windows = (lines[start : start + _WINDOW_SIZE] for start in range(len(lines)))
    counts = (count for window in windows for count in Counter(filter(None, window)).values())
    return any(count > _MAX_REPEATS for count in counts)
