"""Chooses each row's reason: the strongest true line that fits and is not repeated too often.

A line names only watches and tokens that the attribution returned, so whatever it names raises
the score. Strengths are ordinal: they rank lines by how much they tell a viewer, from a series
(over 10) through words and people (7) and neighbours (5) to lines that name nothing (under 4).
"""

from typing import NamedTuple

import numpy as np

from mlam.explanation.evidence import EvidenceIndex, MovieArrays, TemplateArrays
from mlam.explanation.links import SharedTokens, compute_genre_overlaps, find_shared_tokens
from mlam.explanation.story_words import SUBJECT
from mlam.explanation.templates import MAX_LINE_LENGTH, TemplateId
from mlam.model.compilation import compiled
from mlam.model.layout import CO_WATCH, STORY_MATCH, SUCCESSOR

# A personal line appears at most MAX_REPEATS times in any WINDOW_SIZE consecutive rows.
MAX_REPEATS = 2
WINDOW_SIZE = 10
# Strength that a line loses for each earlier row of the window with its watch, template or text.
WATCH_PENALTY, TEMPLATE_PENALTY, REPEAT_PENALTY = 0.5, 0.25, 1.0
MAX_PENALIZED_USES = 4
# The least genre overlap of movies that a viewer sees as related, as close, and as alike.
RELATED, CLOSE, ALIKE = 0.3, 0.45, 0.75
# A line on neighbours needs about this many users who watched both movies.
MIN_SHARED_WATCHERS = 3
# Numba reads plain integers.
TWO_WORDS, ONE_WORD, PERSON, GENRE, NEXT_IN_SERIES, SAME_SERIES, *_ = map(int, TemplateId)
CO_WATCHED, WATCHED_NEXT, WATCHED = map(
    int, (TemplateId.CO_WATCH, TemplateId.SUCCESSOR, TemplateId.WATCH)
)
_LAST_RESORT_STRENGTH = 1.5
_PERSONAL_COUNT = int(TemplateId.TRENDING)


class PairEvidence(NamedTuple):
    """Rows are pairs, grouped by list and in rank order. Indices are padded with -1."""

    list_ids: np.ndarray  # [pairs]
    movie_indices: np.ndarray  # [pairs]
    personal_mask: np.ndarray  # [pairs]
    promoted_mask: np.ndarray  # [pairs]
    story_shares: np.ndarray  # [pairs]: the story's share of the story and cast parts
    word_keys: np.ndarray  # [pairs, words]: vocabulary indices, best first
    person_keys: np.ndarray  # [pairs, people]
    genre_indices: np.ndarray  # [pairs, genres]
    watch_indices: np.ndarray  # [pairs, watches]
    watch_effects: np.ndarray  # [pairs, watches]
    similarities: np.ndarray  # [pairs, watches, signals]


class Selection(NamedTuple):
    """[pairs], and -1 where the template has no such value."""

    template_ids: np.ndarray
    watch_indices: np.ndarray
    first_values: np.ndarray  # a word, a person or a genre, as the template requires
    second_values: np.ndarray  # a word
    shortened: np.ndarray  # 1 where the line has the short title


def select_reasons(index: EvidenceIndex, pairs: PairEvidence, is_new_shelf: bool) -> Selection:
    selection = Selection(*np.full((len(Selection._fields), len(pairs.list_ids)), -1, np.int32))
    selection.template_ids[:], strengths = _select_fallbacks(index, pairs, is_new_shelf)
    movies = pairs.movie_indices, pairs.watch_indices
    # A catalog that mostly lacks genres has no such check to offer, so its movies pass it.
    unknown_overlap = RELATED if index.movies.genre_mask.mean() > 0.5 else ALIKE
    overlaps = compute_genre_overlaps(index.movies, *movies, unknown_overlap)
    words = find_shared_tokens(index.words, pairs.word_keys, *movies, overlaps >= RELATED)
    people = find_shared_tokens(index.people, pairs.person_keys, *movies, overlaps >= 0)
    _select_personal_lines(
        pairs,
        overlaps,
        words,
        people.first,
        (index.words.weights, index.people.weights),
        index.movies,
        index.template_arrays,
        strengths,
        selection,
    )
    return selection


def _select_fallbacks(
    index: EvidenceIndex, pairs: PairEvidence, is_new_shelf: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's best template that names no watch, and the strength to exceed."""
    movies, movie_indices, personal_mask = index.movies, pairs.movie_indices, pairs.personal_mask
    watched_mask = movies.watcher_roots[movie_indices] > 0
    # A user with no history is ranked by popularity, so any watched movie is listed for that.
    popular_mask = np.where(personal_mask, movies.popular_mask[movie_indices], watched_mask)
    rules = [
        (TemplateId.PROMOTED, pairs.promoted_mask, np.inf),
        (TemplateId.TRENDING, personal_mask & movies.trending_mask[movie_indices], 3.5),
        (TemplateId.NEW, is_new_shelf | (~watched_mask & ~personal_mask), 2.0),
        (TemplateId.POPULAR, popular_mask, 2.0),
    ]
    template_ids, _, strengths = zip(*rules, strict=True)
    masks = [mask & index.templates[template_id].enabled for template_id, mask, _ in rules]
    return (
        np.select(masks, template_ids, TemplateId.OTHER),
        np.where(personal_mask, np.select(masks, strengths, _LAST_RESORT_STRENGTH), np.inf),
    )


@compiled
def _select_personal_lines(
    pairs: PairEvidence,
    overlaps: np.ndarray,
    shared_words: SharedTokens,
    shared_people: np.ndarray,
    token_weights: tuple[np.ndarray, np.ndarray],
    movies: MovieArrays,
    templates: TemplateArrays,
    fallback_strengths: np.ndarray,
    selection: Selection,
) -> None:
    """Overwrite `selection` where a personal line exceeds `fallback_strengths`.

    The helpers are closures, which Numba inlines. Passing the arrays to separate functions
    costs four times as much, in reference counting.
    """
    list_ids, movie_indices, _, _, story_shares = pairs[:5]
    genres, watch_indices, effects, similarities = pairs[7:]
    _, title_ids, title_lengths, series_ids, previous_indices, genre_vectors = movies[:6]
    enabled_mask, text_ids, literal_lengths, slot_counts, value_offsets, value_lengths = templates
    template_ids, named_watches, first_values, second_values, shortened = selection
    neighbor_scales, watcher_roots = movies.neighbor_scales, movies.watcher_roots
    word_grades, recognition = token_weights
    first_words, second_words = shared_words
    strengths, values = np.empty(_PERSONAL_COUNT), np.full((_PERSONAL_COUNT, 2), -1, np.int32)
    # The uses of each watch and template in the window. Index -1 collects the rows with no watch.
    watch_counts = np.zeros(len(series_ids) + 1, np.int32)
    template_counts = np.zeros(len(enabled_mask), np.int32)

    def rate_lines(pair: int, column: int) -> None:
        """Fill `strengths` (-inf without evidence) and `values` for one watch."""
        movie, watch, overlap = (
            movie_indices[pair],
            watch_indices[pair, column],
            overlaps[pair, column],
        )
        for template in range(_PERSONAL_COUNT):
            strengths[template] = -np.inf
        strengths[WATCHED] = 3 + 2 * overlap if overlap >= ALIKE else 2 * overlap - 0.4
        if series_ids[watch] == series_ids[movie]:
            strengths[SAME_SERIES] = 10.5
            strengths[NEXT_IN_SERIES] = 13 if previous_indices[movie] == watch else -np.inf
        first, second = first_words[pair, column], second_words[pair, column]
        is_story_neighbor = similarities[pair, column, STORY_MATCH] > 0
        if first >= 0 and (is_story_neighbor or overlap >= CLOSE):
            has_subject = word_grades[first] == SUBJECT
            values[ONE_WORD, 0], values[TWO_WORDS, 0], values[TWO_WORDS, 1] = first, first, second
            if has_subject:
                strengths[ONE_WORD] = 6.5 + 1.5 * overlap
            if second >= 0 and (is_story_neighbor or has_subject):
                strengths[TWO_WORDS] = 6 + 1.5 * overlap + has_subject + 2 * story_shares[pair]
        person = shared_people[pair, column]
        if person >= 0:
            strengths[PERSON], values[PERSON, 0] = 4 + 4 * recognition[person] + overlap, person
        for row, signal, template in (0, CO_WATCH, CO_WATCHED), (1, SUCCESSOR, WATCHED_NEXT):
            # Both similarities are a count over the geometric mean of the watcher counts.
            similarity = similarities[pair, column, signal]
            if similarity * watcher_roots[watch] * watcher_roots[movie] >= MIN_SHARED_WATCHERS:
                closeness = similarity * neighbor_scales[row, watch]
                strengths[template] = (2.8 if overlap >= CLOSE else -0.8) + closeness + 3 * overlap
        # The named genre is the rarest one, and must carry a fair share of the overlap.
        best_share = overlap / 3 if overlap >= ALIKE else np.inf
        for rank in range(genres.shape[1]):
            genre = genres[pair, rank]
            if (
                genre >= 0
                and genre_vectors[watch, genre] * genre_vectors[movie, genre] > best_share
            ):
                best_share = genre_vectors[watch, genre] * genre_vectors[movie, genre]
                strengths[GENRE], values[GENRE, 0] = 3.3 + 2 * overlap, genre

    def count_repeats(template: int, watch: int, start: int, stop: int) -> int:
        """Count the rows from `start` to `stop` whose text would equal this line's."""
        count = 0
        for row in range(start, stop):
            if named_watches[row] < 0 or text_ids[template_ids[row]] != text_ids[template]:
                continue
            count += (
                (
                    not slot_counts[template, 0]
                    or title_ids[1, named_watches[row]] == title_ids[1, watch]
                )
                and (not slot_counts[template, 1] or first_values[row] == values[template, 0])
                and (not slot_counts[template, 2] or second_values[row] == values[template, 1])
            )
        return count

    def compute_length(template: int, watch: int, title_row: int) -> int:
        length = (
            literal_lengths[template] + slot_counts[template, 0] * title_lengths[title_row, watch]
        )
        for slot in range(2):
            if slot_counts[template, slot + 1]:
                value_index = value_offsets[template] + values[template, slot]
                length += slot_counts[template, slot + 1] * value_lengths[value_index]
        return length

    start = 0
    for pair in range(len(list_ids)):
        while list_ids[start] != list_ids[pair] or start <= pair - WINDOW_SIZE:
            watch_counts[named_watches[start]] -= 1
            template_counts[template_ids[start]] -= 1
            start += 1
        best = fallback_strengths[pair]
        for column in range(watch_indices.shape[1]):
            if overlaps[pair, column] < 0:
                continue
            rate_lines(pair, column)
            watch = watch_indices[pair, column]
            bonus = min(effects[pair, column] / effects[pair, 0], 1.0)
            bonus -= WATCH_PENALTY * min(watch_counts[watch], MAX_PENALIZED_USES)
            for template in range(_PERSONAL_COUNT):
                strength = (
                    strengths[template] + bonus - TEMPLATE_PENALTY * template_counts[template]
                )
                if strength <= best or not enabled_mask[template]:
                    continue
                repeat_count = count_repeats(template, watch, start, pair)
                strength -= REPEAT_PENALTY * repeat_count
                title_row = int(compute_length(template, watch, 0) > MAX_LINE_LENGTH)
                is_too_long = title_row and compute_length(template, watch, 1) > MAX_LINE_LENGTH
                if strength > best and repeat_count < MAX_REPEATS and not is_too_long:
                    best, template_ids[pair], named_watches[pair] = strength, template, watch
                    first_values[pair], second_values[pair] = (
                        values[template, 0],
                        values[template, 1],
                    )
                    shortened[pair] = title_row
        watch_counts[named_watches[pair]] += 1
        template_counts[template_ids[pair]] += 1
