"""Rates each person as a reason: whether a viewer of a movie is likely to know them."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.data.ids import find_indices
from mlam.data.ragged import get_row_indices
from mlam.explanation.features import MovieFeatures, build_incidence

# A lead credit is among the first few of a cast, or is named in the story. Others count for less.
LEAD_CREDIT_COUNT = 4
MINOR_CREDIT_WEIGHT = 0.4
# Weighted credits: for a person to be named from a minor credit, and to count as famous.
KNOWN_CREDITS, FAMOUS_CREDITS = 5, 10
# In a small catalog nobody has many credits, so this quantile of the people is known too.
KNOWN_QUANTILE = 0.85

# Casts taken from an encyclopedia include writers, whom few viewers know.
_WRITING = r"(?:written|screenplay|script|adapted|story)(?: (?:was|is|for the screen))* by "
_WRITER_LIST = re.compile(rf"{_WRITING}((?:[A-Z][\w.'-]*,? ?|and )+)")


class CreditRatings(NamedTuple):
    nameable: sparse.csr_array  # [movies, vocabulary people]: 1 where a line may name the person
    recognition: np.ndarray  # [vocabulary people]: above 0, and 1 for the famous


def rate_credits(catalog: Catalog, features: MovieFeatures) -> CreditRatings:
    offsets, people = catalog.content.cast_offsets, catalog.content.cast
    person_count = len(features.person_names)
    lead_mask = _find_top_billed(offsets, people) | _find_mentioned(catalog, features)
    credits = np.bincount(people, np.where(lead_mask, 1, MINOR_CREDIT_WEIGHT), person_count)
    writing_counts = np.bincount(people, _find_writing_credits(catalog), person_count)
    lead_counts = np.bincount(people, lead_mask, person_count)
    writer_mask = (writing_counts > 0) & (2 * writing_counts >= lead_counts)
    min_credits = min(KNOWN_CREDITS, np.quantile(np.append(credits, 0), KNOWN_QUANTILE))
    # `features.cast` leaves out placeholders such as "Unknown".
    named_mask = ((features.cast.sum(0) > 0) & ~writer_mask)[people]
    nameable_mask = named_mask & (lead_mask | (credits >= min_credits)[people])
    recognition = (np.log(credits.clip(1)) / np.log(FAMOUS_CREDITS)).clip(0.1, 1)
    return CreditRatings(
        build_incidence(offsets, people, nameable_mask, person_count),
        recognition.astype(np.float32),
    )


def _find_top_billed(offsets: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Return a [credits] mask. A long cast in alphabetical order has no billing."""
    movie_indices, sizes = get_row_indices(offsets), np.diff(offsets)
    positions = np.arange(len(people)) - offsets[movie_indices]
    # The vocabulary is sorted, so ascending indices are names in alphabetical order.
    descent_mask = (positions > 0) & (np.diff(people, prepend=0) < 0)
    sorted_mask = np.bincount(movie_indices, descent_mask, len(sizes)) == 0
    unbilled_mask = sorted_mask & (sizes > LEAD_CREDIT_COUNT)
    return (positions < LEAD_CREDIT_COUNT) & ~unbilled_mask[movie_indices]


def _find_mentioned(catalog: Catalog, features: MovieFeatures) -> np.ndarray:
    """Return a [credits] mask of the people whose last name is a word of the movie's story."""
    content, word_count = catalog.content, len(catalog.vocabulary.words)
    last_names = pc.utf8_lower(pc.replace_substring_regex(features.person_names, "^.* ", ""))
    name_words = find_indices(last_names, catalog.vocabulary.words)[content.cast]
    known_mask = name_words >= 0
    if known_mask.any():
        name_mask = np.isin(content.words, name_words, kind="table")
        stories = build_incidence(content.story_offsets, content.words, name_mask, word_count)
        movie_indices = get_row_indices(content.cast_offsets)[known_mask]
        known_mask[known_mask] = stories[movie_indices, name_words[known_mask]] > 0
    return known_mask


def _find_writing_credits(catalog: Catalog) -> np.ndarray:
    """Return a [credits] mask of the people whom an English story names only as its writers."""
    content, sentences = catalog.content, catalog.sentences
    matches = pc.match_substring_regex(sentences.spellings, _WRITING).to_numpy(zero_copy_only=False)
    movie_indices = get_row_indices(content.sentence_offsets)[matches[sentences.spelling_indices]]
    writing_mask, texts = (
        np.zeros(len(content.cast), bool),
        sentences.spellings.take(sentences.spelling_indices),
    )
    names = catalog.cast.spellings.to_pylist()
    for movie in np.unique(movie_indices):
        story = " ".join(texts[slice(*content.sentence_offsets[movie : movie + 2])].to_pylist())
        writers, remainder = " ".join(_WRITER_LIST.findall(story)), _WRITER_LIST.sub("", story)
        for credit in range(*content.cast_offsets[movie : movie + 2]):
            name = names[catalog.cast.spelling_indices[credit]].partition(" (")[0]
            writing_mask[credit] = name in writers and name not in remainder
    return writing_mask
