"""Annotates a movie's full text with a user's attributions, and links it to their watches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from mlam.data.catalog import MAX_STORY_CHARACTERS
from mlam.data.tokenization import normalize_word, split_story
from mlam.explore.context import ServingContext
from mlam.model.layout import CAST, CO_WATCH, SENTENCE, SUCCESSOR, TAG, WORD
from mlam.ranking.pair_scores import compute_pair_scores, get_level_offsets
from mlam.ranking.user_batch import UserBatch

MAX_SHARED_VALUES = 4


class Span(NamedTuple):
    """Text outside the model's vocabulary has no attention and no effect."""

    text: str
    attention: float | None = None
    effect: float = 0.0


class StoryLine(NamedTuple):
    """A sentence, and the same text split into its words and the text between them."""

    sentence: Span
    spans: list[Span]


class AnnotatedContent(NamedTuple):
    story: list[StoryLine]
    cast: list[Span]
    tags: list[Span]


class WatchLink(NamedTuple):
    """A watch that raises a movie's score, and what the two movies share."""

    movie_id: str
    title: str
    effect: float
    same_series: bool
    people: list[str]
    words: list[str]
    genres: list[str]
    co_watched: bool


def annotate_content(
    context: ServingContext, user_batch: UserBatch, movie_index: int
) -> AnnotatedContent:
    """`user_batch` holds one user."""
    scorer, catalog = context.scorer, context.scorer.catalog
    breakdown = compute_pair_scores(
        scorer, user_batch, np.zeros(1, np.int32), np.array([movie_index]), with_attributions=True
    )
    offsets = get_level_offsets(scorer)
    tokens = {
        WORD: catalog.words,
        SENTENCE: catalog.sentences,
        CAST: catalog.cast,
        TAG: catalog.tags,
    }
    words, sentences, cast, tags = (
        [
            Span(
                texts.get_text(token),
                *breakdown.attributions[breakdown.starts[level, 0] + i].tolist(),
            )
            for i, token in enumerate(range(*offsets[level][movie_index : movie_index + 2]))
        ]
        for level, texts in tokens.items()
    )
    first, last = offsets[SENTENCE][movie_index : movie_index + 2]
    word_offsets = catalog.content.word_offsets[first : last + 1] - offsets[WORD][movie_index]
    scored_sentences = {
        sentence.text: (sentence, words[start:stop])
        for sentence, start, stop in zip(
            sentences, word_offsets[:-1], word_offsets[1:], strict=True
        )
    }
    scored_people = {person.text: person for person in cast}
    story = context.movies["story"][movie_index].as_py() or ""
    people = dict.fromkeys(filter(None, context.movies["cast"][movie_index].as_py() or []))
    return AnnotatedContent(
        story=list(_split_lines(story, scored_sentences)),
        cast=[scored_people.get(person, Span(person)) for person in people],
        tags=tags,
    )


def find_watch_links(
    context: ServingContext, user_batch: UserBatch, movie_index: int, watch_indices: list[int]
) -> list[WatchLink]:
    """Return a link for each distinct one of `watch_indices`, the largest effect first."""
    explainer, catalog = context.ranker.explainer, context.scorer.catalog
    evidence, features = explainer.evidence, explainer.evidence.features
    ratings, series_ids = evidence.word_ratings, features.series.series_ids
    watches = explainer.attributor.attribute(
        user_batch, np.zeros(1, np.int32), np.array([movie_index])
    ).watches
    columns = {watch: i for i, watch in enumerate(watches.movie_indices[0].tolist())}
    genre_mask = np.isin(np.arange(len(features.genre_names)), evidence.token_genres)
    genres = sparse.csr_array(features.genre_vectors * genre_mask)

    def list_shared(
        matrix: sparse.csr_array, watch: int, texts: pa.Array, weights: np.ndarray
    ) -> list[str]:
        keys = np.intersect1d(matrix[[movie_index]].indices, matrix[[watch]].indices)
        keys = keys[np.argsort(-weights[keys], kind="stable")]
        return texts.take(keys[:MAX_SHARED_VALUES]).to_pylist()

    return [
        WatchLink(
            movie_id=catalog.ids[watch].as_py(),
            title=catalog.titles[watch].as_py(),
            effect=float(watches.effect[0, columns[watch]]),
            same_series=bool(series_ids[watch] == series_ids[movie_index]),
            people=list_shared(
                features.cast, watch, features.person_names, evidence.people.weights
            ),
            words=list_shared(ratings.quotable, watch, ratings.texts, ratings.grades),
            genres=list_shared(genres, watch, features.genre_names, features.genre_vectors[watch]),
            co_watched=bool(watches.similarities[0, columns[watch], [CO_WATCH, SUCCESSOR]].any()),
        )
        for watch in sorted(
            set(watch_indices), key=lambda index: -watches.effect[0, columns[index]]
        )
    ]


def _split_lines(
    story: str, scored_sentences: dict[str, tuple[Span, list[Span]]]
) -> Iterator[StoryLine]:
    offset = 0
    for text, words in split_story(story[:MAX_STORY_CHARACTERS]):
        start = story.find(text, offset)
        yield from _build_plain_line(story[offset:start])
        sentence, scored_words = scored_sentences.get(text, (Span(text), []))
        yield StoryLine(sentence, list(_split_spans(text, words, scored_words)))
        offset = start + len(text)
    yield from _build_plain_line(story[offset:])


def _build_plain_line(text: str) -> Iterator[StoryLine]:
    if text := text.strip():
        yield StoryLine(Span(text), [Span(text)])


def _split_spans(sentence: str, words: list[str], scored_words: list[Span]) -> Iterator[Span]:
    """A word counts once in a sentence, so only its first occurrence carries its effect."""
    pending = {normalize_word(word.text): word for word in scored_words}
    emitted_offset = search_offset = 0
    for word in words:
        start = sentence.find(word, search_offset)
        search_offset = start + len(word)
        if span := pending.pop(normalize_word(word), None):
            yield Span(sentence[emitted_offset:start])
            yield span
            emitted_offset = start + len(span.text)
    yield Span(sentence[emitted_offset:])
