"""Rates each story word as a reason: whether a line may quote it, and its priority in `words`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.catalog import Catalog
from mlam.explanation.features import build_incidence, pick_spellings
from mlam.explanation.lexicon import load_lexicon, match_entries
from mlam.explanation.sensitive import SensitiveTerms

# Grades: a line quotes a subject alone, and a detail only beside another word.
UNQUOTABLE, DETAIL, SUBJECT = range(3)
# The lexicon decides what is quotable once this share of the stories has one of its words.
MIN_LEXICON_COVERAGE = 0.3
# Elsewhere a word must predict a genre: by this excess KL divergence, over this many movies.
MIN_GENRE_DIVERGENCE = 0.5
MIN_MOVIE_COUNT = 6
_GRADE_PRIORITIES = np.array([1, 8, 16], np.float32)
_FILLER_PRIORITY = 0.02
_MODIFIER_PRIORITY = 0.25
_CAPITALIZED_PRIORITY = 0.25
_CONTRACTION = r"'(?:t|re|ve|ll|d|m)$"
_MODIFIER = r"^[a-z]{3,}(?:ly|ed|ing|ous|ful|ive|less|able|ible|est)$"


class WordRatings(NamedTuple):
    priorities: np.ndarray  # [word tokens]; 0 is never shown
    quotable: sparse.csr_array  # [movies, vocabulary words]: 1 where a line may quote the word
    texts: pa.Array  # [vocabulary words]: the spelling that a line quotes
    grades: np.ndarray  # [vocabulary words]
    stem_ids: np.ndarray  # [vocabulary words]; equal for "murder" and "murderers"


def rate_words(catalog: Catalog, genre_vectors: np.ndarray, terms: SensitiveTerms) -> WordRatings:
    """`genre_vectors` is [movies, genres], positive where a movie has a genre."""
    words, spellings = pa.array(catalog.vocabulary.words, pa.string()), catalog.words.spellings
    offsets, token_words = catalog.content.story_offsets, catalog.content.words
    # A script without case counts as lower case.
    lower_mask = _to_mask(pc.equal(pc.utf8_lower(spellings), spellings))[
        catalog.words.spelling_indices
    ]
    incidence = build_incidence(offsets, token_words, lower_mask, len(words))
    grades, priorities = _rate_vocabulary(words, incidence, genre_vectors, terms)

    # "Alien" in a title is a subject if the same story also has "alien". "Hunter" is only a name.
    common_mask, graded_mask = lower_mask.copy(), (grades > UNQUOTABLE)[token_words]
    if len(capitalized := np.flatnonzero(graded_mask & ~lower_mask)):
        movie_indices = np.searchsorted(offsets, capitalized, "right") - 1
        common_mask[capitalized] = incidence[movie_indices, token_words[capitalized]] > 0
    name_priorities = priorities * _CAPITALIZED_PRIORITY / _GRADE_PRIORITIES[grades]
    token_priorities = np.where(common_mask, priorities[token_words], name_priorities[token_words])
    token_priorities *= catalog.readable_mask | (common_mask & graded_mask)

    quotable_mask = lower_mask & graded_mask
    stems = pc.replace_substring_regex(words, "(?:ies|ves|s|y|f)$", "")
    return WordRatings(
        priorities=token_priorities.astype(np.float32),
        quotable=build_incidence(offsets, token_words, quotable_mask, len(words)),
        texts=pick_spellings(
            catalog.words.where(quotable_mask), token_words[quotable_mask], len(words)
        ),
        grades=grades,
        stem_ids=pc.dictionary_encode(pc.utf8_slice_codeunits(stems, 0, 4)).indices.to_numpy(),
    )


def _rate_vocabulary(
    words: pa.Array, incidence: sparse.csr_array, genre_vectors: np.ndarray, terms: SensitiveTerms
) -> tuple[np.ndarray, np.ndarray]:
    """Return the grade and the priority of each of `words`. `incidence` is [movies, words]."""
    lexicon, movie_counts = load_lexicon(), incidence.sum(0)
    story_count = np.count_nonzero(np.diff(incidence.indptr))
    grades = np.zeros(len(words), np.int8)
    grades[match_entries(words, lexicon.details)] = DETAIL
    grades[match_entries(words, lexicon.subjects)] = SUBJECT
    unlisted_mask = grades == UNQUOTABLE
    filler_mask = unlisted_mask & match_entries(words, lexicon.filler)
    filler_mask |= _to_mask(pc.match_substring_regex(words, _CONTRACTION))
    modifier_mask = unlisted_mask & _to_mask(pc.match_substring_regex(words, _MODIFIER))

    divergences = _compute_genre_divergences(incidence, genre_vectors)
    topical_mask = (divergences >= MIN_GENRE_DIVERGENCE) & (movie_counts >= MIN_MOVIE_COUNT)
    # In English, the statistic also passes words such as "gruesome" and "unleashes".
    is_english = np.count_nonzero(incidence @ grades) >= MIN_LEXICON_COVERAGE * story_count
    topical_mask &= ~_to_mask(
        pc.match_substring_regex(words, r"[\p{Latin}\d]" if is_english else r"^\d")
    )
    grades[topical_mask & unlisted_mask & ~filler_mask & ~modifier_mask] = DETAIL
    sensitive_mask = terms.match_words(words)
    grades[sensitive_mask] = UNQUOTABLE

    priorities = _GRADE_PRIORITIES[grades] * (1 + 2 * divergences.clip(0, 1))
    # A word of most stories is a function word, in whatever language.
    priorities *= (np.log((story_count + 1) / movie_counts.clip(1)) / np.log(20)).clip(0.05, 1)
    priorities[modifier_mask] *= _MODIFIER_PRIORITY
    priorities[filler_mask] *= _FILLER_PRIORITY
    priorities[sensitive_mask] = 0
    return grades, priorities


def _compute_genre_divergences(incidence: sparse.csr_array, genres: np.ndarray) -> np.ndarray:
    """Return [words]: KL(genres of its movies || all genres), less what chance alone would give."""
    shares = (genres > 0) / np.maximum((genres > 0).sum(1, keepdims=True), 1)
    weights = incidence.T @ shares
    movie_counts = np.maximum(weights.sum(1), 1)
    prior = (weights.sum(0) + 1e-9) / (weights.sum() + 1e-9)
    posteriors = weights / movie_counts[:, None]
    divergences = (posteriors * np.log(posteriors.clip(1e-9) / prior)).sum(1)
    effective_genre_count = np.exp(-(prior * np.log(prior)).sum())
    return divergences - effective_genre_count / (2 * movie_counts)


def _to_mask(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)
