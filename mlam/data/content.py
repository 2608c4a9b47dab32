"""What the model reads of each movie: vocabulary indices in ragged arrays."""

from typing import NamedTuple

import numpy as np

from mlam.data.ragged import build_offsets, filter_offsets, take_ragged


class Content(NamedTuple):
    """Movie `m` has sentences `sentence_offsets[m]:sentence_offsets[m + 1]`, and so on down.

    Only tokens that the vocabulary knows are here, and no sentence is empty.
    """

    sentence_offsets: np.ndarray
    word_offsets: np.ndarray
    words: np.ndarray
    cast_offsets: np.ndarray
    cast: np.ndarray
    tag_offsets: np.ndarray
    tags: np.ndarray

    @property
    def movie_count(self) -> int:
        return len(self.sentence_offsets) - 1

    @property
    def story_offsets(self) -> np.ndarray:
        """Where each movie's words start."""
        return self.word_offsets[self.sentence_offsets]

    def take(self, movie_indices: np.ndarray) -> Content:
        sentence_offsets, sentences = take_ragged(self.sentence_offsets, movie_indices)
        word_offsets, words = take_ragged(self.word_offsets, sentences)
        cast_offsets, cast = take_ragged(self.cast_offsets, movie_indices)
        tag_offsets, tags = take_ragged(self.tag_offsets, movie_indices)
        return Content(
            sentence_offsets,
            word_offsets,
            self.words[words],
            cast_offsets,
            self.cast[cast],
            tag_offsets,
            self.tags[tags],
        )

    def filter_words(self, word_mask: np.ndarray) -> Content:
        """Keep the words in `word_mask`, and the sentences that still have one."""
        lengths = np.diff(filter_offsets(self.word_offsets, word_mask))
        return self._replace(
            sentence_offsets=filter_offsets(self.sentence_offsets, lengths > 0),
            word_offsets=build_offsets(lengths[lengths > 0]),
            words=self.words[word_mask],
        )

    def filter_cast(self, cast_mask: np.ndarray) -> Content:
        offsets = filter_offsets(self.cast_offsets, cast_mask)
        return self._replace(cast_offsets=offsets, cast=self.cast[cast_mask])

    def filter_tags(self, tag_mask: np.ndarray) -> Content:
        offsets = filter_offsets(self.tag_offsets, tag_mask)
        return self._replace(tag_offsets=offsets, tags=self.tags[tag_mask])
