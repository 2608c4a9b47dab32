"""The user-independent arrays that reason selection reads, built once for a scorer."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlam.explanation.credits import rate_credits
from mlam.explanation.features import MovieFeatures
from mlam.explanation.sensitive import SensitiveTerms
from mlam.explanation.story_words import WordRatings, rate_words
from mlam.explanation.templates import (
    MAX_LINE_LENGTH,
    PLACEHOLDERS,
    Template,
    TemplateId,
    load_templates,
)
from mlam.explanation.titles import shorten_titles
from mlam.model.layout import CO_WATCH, SUCCESSOR
from mlam.ranking.scorer import Scorer
from mlam.settings import ReasonSettings

MAX_SHORT_TITLE_LENGTH = 40
# A movie is popular if it is among this share of the watched movies with the most watchers.
POPULAR_SHARE = 0.2


class MovieArrays(NamedTuple):
    """[movies], unless a shape is given."""

    nameable_mask: np.ndarray  # has a title, and no sensitive term in it or in its genres
    title_ids: np.ndarray  # [2, movies]: equal where the full, or the short, titles are equal
    title_lengths: np.ndarray  # [2, movies]: full, then short
    series_ids: np.ndarray
    previous_indices: np.ndarray
    genre_vectors: np.ndarray  # [movies, genres]
    genre_mask: np.ndarray  # has a genre
    neighbor_scales: np.ndarray  # [2, movies]: 1 / its best co-watch and successor weight
    trending_mask: np.ndarray
    popular_mask: np.ndarray
    watcher_roots: np.ndarray  # the square root of its number of watchers


class TokenArrays(NamedTuple):
    """Words or people. Movie `m` has the ascending `keys[offsets[m]:offsets[m + 1]]`."""

    offsets: np.ndarray
    keys: np.ndarray
    weights: np.ndarray  # [vocabulary]: a word's grade, or how recognizable a person is
    group_ids: np.ndarray  # [vocabulary]: a line names at most one key of a group


class TemplateArrays(NamedTuple):
    """[templates], unless a shape is given."""

    enabled_mask: np.ndarray
    text_ids: np.ndarray  # equal where two templates have the same literals
    literal_lengths: np.ndarray
    slot_counts: np.ndarray  # [templates, 3]: uses of the title, the first and the second value
    value_offsets: np.ndarray  # where the template's vocabulary starts in `value_lengths`
    value_lengths: np.ndarray  # [words + people + genres]


@dataclass(frozen=True)
class EvidenceIndex:
    templates: list[Template]
    features: MovieFeatures
    word_ratings: WordRatings
    short_titles: pa.Array
    token_genres: np.ndarray  # [tag tokens]: the index of a genre that a line may name, or -1
    movies: MovieArrays
    words: TokenArrays
    people: TokenArrays
    template_arrays: TemplateArrays

    @classmethod
    def from_scorer(cls, scorer: Scorer, settings: ReasonSettings) -> Self:
        catalog, templates = scorer.catalog, load_templates(settings)
        terms, features = (
            SensitiveTerms(settings.sensitive_terms),
            MovieFeatures.from_catalog(catalog),
        )
        ratings = rate_words(catalog, features.genre_vectors, terms)
        short_titles = shorten_titles(features.titles, _get_short_title_length(templates))
        # Every tag is tested, since a rare genre is not among `features.genre_names`.
        sensitive_mask = terms.match_words(pa.array(catalog.vocabulary.tags, pa.string()))
        sensitive_counts = np.append(0, sensitive_mask[catalog.content.tags].cumsum())
        nameable_mask = np.diff(sensitive_counts[catalog.content.tag_offsets]) == 0
        nameable_mask &= ~terms.match_titles(features.titles) & (_get_lengths(features.titles) > 0)
        genre_indices = np.where(sensitive_mask, -1, features.genre_indices)
        credits, recognition = rate_credits(catalog, features)
        return cls(
            templates=templates,
            features=features,
            word_ratings=ratings,
            short_titles=short_titles,
            token_genres=genre_indices[catalog.content.tags],
            movies=_build_movie_arrays(scorer, features, short_titles, nameable_mask),
            words=TokenArrays(
                ratings.quotable.indptr,
                ratings.quotable.indices,
                ratings.grades.astype(np.float32),
                ratings.stem_ids.astype(np.int32),
            ),
            people=TokenArrays(
                credits.indptr,
                credits.indices,
                recognition,
                np.zeros(len(recognition), np.int32),
            ),
            template_arrays=_build_template_arrays(templates, features, ratings),
        )


def _get_short_title_length(templates: list[Template]) -> int:
    """Return the length at which a title fits every template that has no other placeholder."""
    limits = [
        (MAX_LINE_LENGTH - template.literal_length) // len(template.placeholders)
        for template in templates
        if set(template.placeholders) == {"title"}
    ]
    return min([MAX_SHORT_TITLE_LENGTH, *limits])


def _build_movie_arrays(
    scorer: Scorer, features: MovieFeatures, short_titles: pa.Array, nameable_mask: np.ndarray
) -> MovieArrays:
    titles, watcher_counts = (features.titles, short_titles), scorer.watcher_counts
    watched_counts = np.sort(watcher_counts[watcher_counts > 0])
    min_popular_count = watched_counts[int((1 - POPULAR_SHARE) * len(watched_counts)) :].min(
        initial=watcher_counts.max() + 1
    )
    maxima = np.stack([scorer.neighbors[s].max(1).toarray() for s in (CO_WATCH, SUCCESSOR)])
    return MovieArrays(
        nameable_mask=nameable_mask,
        title_ids=np.stack([pc.dictionary_encode(texts).indices.to_numpy() for texts in titles]),
        title_lengths=np.stack([_get_lengths(texts) for texts in titles]),
        series_ids=features.series.series_ids,
        previous_indices=features.series.previous_indices,
        genre_vectors=features.genre_vectors,
        genre_mask=features.genre_vectors.any(1),
        neighbor_scales=(1 / maxima.clip(1e-12)).astype(np.float32),
        trending_mask=np.array(scorer.trending_mask),
        popular_mask=watcher_counts >= min_popular_count,
        watcher_roots=np.sqrt(watcher_counts, dtype=np.float32),
    )


def _build_template_arrays(
    templates: list[Template], features: MovieFeatures, ratings: WordRatings
) -> TemplateArrays:
    counts = np.array([[t.placeholders.count(name) for name in PLACEHOLDERS] for t in templates])
    title, person, word, second_word, genre = counts.T
    vocabularies = ratings.texts, features.person_names, features.genre_names
    value_offsets = np.zeros(len(templates), np.int64)
    value_offsets[TemplateId.PERSON] = len(ratings.texts)
    value_offsets[TemplateId.GENRE] = len(ratings.texts) + len(features.person_names)
    literals = [template.literals for template in templates]
    return TemplateArrays(
        enabled_mask=np.array([template.enabled for template in templates]),
        text_ids=np.array([literals.index(each) for each in literals]),
        literal_lengths=np.array([template.literal_length for template in templates]),
        slot_counts=np.stack([title, person + word + genre, second_word], axis=1),
        value_offsets=value_offsets,
        value_lengths=np.concatenate([_get_lengths(texts) for texts in vocabularies]),
    )


def _get_lengths(texts: pa.Array) -> np.ndarray:
    return pc.utf8_length(texts).to_numpy()
