"""What two movies can be seen to share: a series, people and genres."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.catalog import Catalog, Tokens
from mlam.data.ids import find_indices
from mlam.data.ragged import filter_offsets, get_row_indices
from mlam.explanation.lexicon import load_lexicon
from mlam.explanation.series import SeriesIndex, find_series
from mlam.explanation.titles import format_titles

# Only the most frequent genres are compared and named.
MAX_GENRES = 64
# The catalog's other tags: crossed genres and years start with "#", and periods with a decade.
_DERIVED_TAG = r"^(?:#|\d+s(?: |$))"


@dataclass(frozen=True)
class MovieFeatures:
    """Texts are as a line shows them."""

    titles: pa.Array  # [movies]
    series: SeriesIndex
    cast: sparse.csr_array  # [movies, vocabulary people]: 1 for each credit
    person_names: pa.Array  # [vocabulary people]
    genre_vectors: np.ndarray  # [movies, genres]: IDF weights, at unit length or all zero
    genre_names: pa.Array  # [genres]
    genre_indices: np.ndarray  # [vocabulary tags]: the index among the genres, or -1

    @classmethod
    def from_catalog(cls, catalog: Catalog) -> Self:
        content, titles = catalog.content, format_titles(catalog.titles)
        names = pick_spellings(catalog.cast, content.cast, len(catalog.vocabulary.cast))
        # Wikipedia's page names: "Jack Taylor (actor)".
        names = pc.utf8_trim_whitespace(pc.replace_substring_regex(names, r"\([^()]*\)\s*$", ""))
        named_mask = find_indices(pc.utf8_lower(names), ["", *load_lexicon().placeholders]) < 0
        cast = build_incidence(
            content.cast_offsets, content.cast, named_mask[content.cast], len(names)
        )
        genre_tags, genre_indices, genre_vectors = _build_genre_vectors(catalog)
        genre_names = pick_spellings(catalog.tags, content.tags, len(genre_indices))
        series = find_series(catalog, titles, cast, genre_vectors)
        return cls(
            titles, series, cast, names, genre_vectors, genre_names.take(genre_tags), genre_indices
        )


def build_incidence(
    offsets: np.ndarray, keys: np.ndarray, token_mask: np.ndarray, key_count: int
) -> sparse.csr_array:
    """Return [movies, key_count] with sorted indices: 1 where a token in `token_mask` has a key."""
    kept = keys[token_mask].astype(np.int32)
    incidence = sparse.csr_array(
        (
            np.ones(len(kept), np.float32),
            kept,
            filter_offsets(offsets, token_mask).astype(np.int32),
        ),
        (len(offsets) - 1, key_count),
    )
    incidence.sum_duplicates()
    incidence.data[:] = 1
    return incidence


def pick_spellings(tokens: Tokens, keys: np.ndarray, key_count: int) -> pa.Array:
    """Return [key_count]: a spelling of each vocabulary key on one line, or "" if it is unused."""
    spelling_indices = np.full(key_count, -1)
    spelling_indices[keys] = tokens.spelling_indices
    spellings = tokens.spellings.take(pa.array(spelling_indices, mask=spelling_indices < 0))
    return pc.replace_substring_regex(spellings.fill_null(""), r"[\s\pZ\p{Cc}“”]+", " ")


def _build_genre_vectors(catalog: Catalog) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tag of each genre, the genre of each tag, and [movies, genres]."""
    tags, token_tags = pa.array(catalog.vocabulary.tags, pa.string()), catalog.content.tags
    movie_counts = np.bincount(token_tags, minlength=len(tags))
    movie_counts[pc.match_substring_regex(tags, _DERIVED_TAG).to_numpy(zero_copy_only=False)] = 0
    movie_counts[find_indices(tags, load_lexicon().formats) >= 0] = 0
    genre_tags = np.argsort(-movie_counts, kind="stable")[:MAX_GENRES]
    genre_tags = genre_tags[movie_counts[genre_tags] > 0]
    genre_indices = np.full(len(tags), -1, np.int32)
    genre_indices[genre_tags] = np.arange(len(genre_tags))
    vectors = np.zeros((len(catalog), len(genre_tags)), np.float32)
    token_genres = genre_indices[token_tags]
    mask = token_genres >= 0
    vectors[get_row_indices(catalog.content.tag_offsets)[mask], token_genres[mask]] = 1
    vectors *= np.sqrt(np.log1p(len(catalog) / movie_counts[genre_tags]))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return genre_tags, genre_indices, vectors
