"""Turns a table of movies into the model's input, keeping the way back to the original text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from mlam.data.content import Content
from mlam.data.ids import find_indices
from mlam.data.ragged import build_offsets, filter_offsets, get_row_indices
from mlam.data.tokenization import normalize_word, split_story

MAX_STORY_CHARACTERS = 50_000
MAX_CAST = 500
MAX_CROSSED_GENRES = 6
_MONTHS = re.findall(
    r"\w+", "january february march april may june july august september october november december"
)


class Vocabulary(NamedTuple):
    words: list[str]
    cast: list[str]
    tags: list[str]


class Tokens(NamedTuple):
    """Text, one row per token, with each distinct spelling stored once."""

    spellings: pa.Array
    spelling_indices: np.ndarray

    @classmethod
    def from_texts(cls, texts: list[str]) -> Tokens:
        encoded = pa.array(texts, pa.string()).dictionary_encode()
        return cls(encoded.dictionary, encoded.indices.to_numpy())

    def where(self, token_mask: np.ndarray) -> Tokens:
        return Tokens(self.spellings, self.spelling_indices[token_mask])

    def get_text(self, token: int) -> str:
        return str(self.spellings[self.spelling_indices[token]].as_py())


@dataclass(frozen=True)
class Catalog:
    """Movies in the order of their ids. The texts line up with the tokens of `content`."""

    ids: pa.Array
    titles: pa.Array
    years: np.ndarray  # NaN where unknown
    age_ratings: np.ndarray  # the youngest allowed age; NaN where unrated
    vocabulary: Vocabulary
    content: Content
    sentences: Tokens
    words: Tokens
    cast: Tokens
    tags: Tokens
    readable_mask: np.ndarray  # per word: no number, month, person's name or word of the title

    def __len__(self) -> int:
        return len(self.ids)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Catalog:
        """The same movies, with only the tokens that another vocabulary knows."""
        words, cast, tags = (
            find_indices(keys, other_keys)[indices]
            for keys, other_keys, indices in zip(
                self.vocabulary, vocabulary, self.token_indices, strict=True
            )
        )
        # A word counts once in a sentence, and a person once in a cast.
        word_mask = (words >= 0) & _find_first_occurrences(self.content.word_offsets, words)
        cast_mask = (cast >= 0) & _find_first_occurrences(self.content.cast_offsets, cast)
        content = self.content._replace(words=words, cast=cast, tags=tags)
        return Catalog(
            ids=self.ids,
            titles=self.titles,
            years=self.years,
            age_ratings=self.age_ratings,
            vocabulary=vocabulary,
            content=content.filter_words(word_mask).filter_cast(cast_mask).filter_tags(tags >= 0),
            sentences=self.sentences.where(
                np.diff(filter_offsets(content.word_offsets, word_mask)) > 0
            ),
            words=self.words.where(word_mask),
            cast=self.cast.where(cast_mask),
            tags=self.tags.where(tags >= 0),
            readable_mask=self.readable_mask[word_mask],
        )

    @property
    def token_indices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The vocabulary index of every word, person and tag."""
        return self.content.words, self.content.cast, self.content.tags

    @property
    def offsets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each movie's words, cast and tags start."""
        return self.content.story_offsets, self.content.cast_offsets, self.content.tag_offsets

    def count_tokens(self, tower: int) -> sparse.csr_array:
        """Return [movies, vocabulary] counts of the words (0), the cast (1) or the tags (2)."""
        indices, offsets = (
            self.token_indices[tower].astype(np.int32),
            self.offsets[tower].astype(np.int32),
        )
        shape = len(self), len(self.vocabulary[tower])
        counts = sparse.csr_array((np.ones(len(indices), np.float32), indices, offsets), shape)
        counts.sum_duplicates()
        return counts


def parse_catalog(movies: pa.Table) -> Catalog:
    """Every token of every movie, under the catalog's own vocabulary."""
    sentences: list[str] = []
    words: list[str] = []
    cast: list[str] = []
    tags: list[str] = []
    in_title: list[bool] = []
    sizes, lengths = [], []
    columns = (movies[name].to_pylist() for name in ("title", "story", "cast", "genres", "year"))
    for title, story, people, genres, year in zip(*columns, strict=True):
        split = split_story((story or "")[:MAX_STORY_CHARACTERS])
        people = [person for person in (people or [])[:MAX_CAST] if person]
        labels = _build_tags(genres or [], year)
        title_keys = set(_extract_word_keys(title or ""))
        for sentence, sentence_words in split:
            sentences.append(sentence)
            lengths.append(len(sentence_words))
            words += sentence_words
            in_title += map(title_keys.__contains__, map(normalize_word, sentence_words))
        cast += people
        tags += labels
        sizes.append((len(split), len(people), len(labels)))
    sentence_offsets, cast_offsets, tag_offsets = map(build_offsets, np.reshape(sizes, (-1, 3)).T)
    tokens = Tokens.from_texts(words), Tokens.from_texts(cast), Tokens.from_texts(tags)
    keys, indices = zip(*map(_index_keys, tokens), strict=True)
    word_offsets = build_offsets(np.array(lengths))
    return Catalog(
        ids=movies["movie_id"].cast(pa.string()).combine_chunks(),
        titles=movies["title"].cast(pa.string()).combine_chunks(),
        years=movies["year"].cast(pa.float64()).to_numpy(),
        age_ratings=_get_age_ratings(movies),
        vocabulary=Vocabulary(*keys),
        content=Content(
            sentence_offsets,
            word_offsets,
            indices[0],
            cast_offsets,
            indices[1],
            tag_offsets,
            indices[2],
        ),
        sentences=Tokens.from_texts(sentences),
        words=_strip_possessives(tokens[0]),
        cast=tokens[1],
        tags=tokens[2],
        readable_mask=_find_readable_words(tokens[0], tokens[1]) & ~np.array(in_title, bool),
    )


def _get_age_ratings(movies: pa.Table) -> np.ndarray:
    """The catalog stored with a format 1 model has no `age_rating` column."""
    if "age_rating" not in movies.column_names:
        return np.full(len(movies), np.nan)
    return movies["age_rating"].cast(pa.float64()).to_numpy()


def _find_readable_words(words: Tokens, cast: Tokens) -> np.ndarray:
    """Names read badly as reasons. Only with a capital is "king" or "may" taken for one."""
    names = {*_extract_word_keys(" ".join(cast.spellings.to_pylist())), *_MONTHS}
    spellings = words.spellings.to_pylist()
    unreadable = [
        w[0].isdigit() or (not w[0].islower() and normalize_word(w) in names) for w in spellings
    ]
    return ~np.array(unreadable, bool)[words.spelling_indices]


def _strip_possessives(words: Tokens) -> Tokens:
    return Tokens(pc.replace_substring_regex(words.spellings, "['’]s$", ""), words.spelling_indices)


def _extract_word_keys(text: str) -> Iterator[str]:
    return map(normalize_word, re.findall(r"[\w'’]+", text))


def _build_tags(genres: list[str], year: int | None) -> list[str]:
    """Genres, the release period at three grains, and their pairs.

    A tag that starts with "#" informs the score but is no phrase to show a viewer.
    """
    genres = sorted(
        {normalize_word(genre): genre for genre in genres if genre}.values(), key=normalize_word
    )
    crossed = genres[:MAX_CROSSED_GENRES]
    tags = [*genres, *(f"#{first} {second}" for first, second in combinations(crossed, 2))]
    if year is not None:
        decade = f"{year // 10 * 10}s"
        tags += [decade, f"#{year // 5 * 5}+", f"#{year}", *(f"{decade} {g}" for g in crossed)]
    return tags


def _index_keys(tokens: Tokens) -> tuple[list[str], np.ndarray]:
    """The distinct keys of some tokens, sorted, and each token's row among them."""
    keys = [normalize_word(spelling) for spelling in tokens.spellings.to_pylist()]
    distinct = sorted(set(keys))
    return distinct, find_indices(keys, distinct)[tokens.spelling_indices]


def _find_first_occurrences(offsets: np.ndarray, indices: np.ndarray) -> np.ndarray:
    first = np.zeros(len(indices), bool)
    first[np.unique(get_row_indices(offsets) << 32 | (indices + 1), return_index=True)[1]] = True
    return first
