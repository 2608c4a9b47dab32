"""Groups movies into series by their titles, confirmed by their casts or genres."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mlam.data.catalog import Catalog
from mlam.data.ids import find_indices

# More titles than this with one stem or first word are a naming pattern, such as "Episode 7".
MAX_SERIES_SIZE = 15
# After a longer gap, a movie without a number may be a reboot, which follows nothing.
MAX_SEQUEL_GAP_YEARS = 7
_NUMERALS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_NUMBER = rf"(?:part |vol\.? |volume |chapter |episode )?(?P<number>\d+|{'|'.join(_NUMERALS)})"
_NUMBERED = rf"(?:[:,]| -)? {_NUMBER}(?:$|:| - )"


class SeriesIndex(NamedTuple):
    series_ids: np.ndarray  # [movies]; a movie outside every series has an id of its own
    previous_indices: np.ndarray  # [movies]: the movie that it directly follows, or -1


def find_series(
    catalog: Catalog, titles: pa.Array, cast: sparse.csr_array, genre_vectors: np.ndarray
) -> SeriesIndex:
    """`titles` come from `format_titles`. `cast` is [movies, people], 1 for each credit."""
    years = catalog.years
    names = pc.replace_substring_regex(pc.utf8_lower(titles), "^(?:the|an?) ", "")
    stems = pc.replace_substring_regex(names, f"(?:{_NUMBERED}|: | - ).*", "")
    # "Harry Potter and the ..."; one word before "and the" is too common a pattern.
    stems = pc.replace_substring_regex(stems, r"^(\S+ \S+) and the .*", r"\1")
    first_words = pc.replace_substring_regex(names, "[ :,].*", "")
    numbers = _parse_numbers(names)
    name_ids, stem_ids, first_word_ids = (
        pc.dictionary_encode(texts).indices.to_numpy() for texts in (names, stems, first_words)
    )

    # "Alien" and "Alien 3"; but not two remakes, nor "Apollo 13" and "Apollo 18".
    left, right, _ = _find_pairs(np.arange(len(titles)), stem_ids, len(titles))
    is_bare = pc.equal(names, stems).to_numpy(zero_copy_only=False)
    is_sequel = (numbers >= 2) & (numbers <= len(_NUMERALS))
    is_original = is_bare[right] & ~(years[right] > years[left])
    has_number = is_sequel[left] & (is_sequel[right] | is_original)
    shares_genre = (genre_vectors[left] * genre_vectors[right]).sum(1) > 0
    shares_person = (cast[left] * cast[right]).sum(1) > 0
    # A number does not say which of two movies with the bare title it continues.
    is_unique = np.bincount(name_ids)[name_ids] == 1
    mask = shares_person | (has_number & shares_genre & is_unique[right])
    edges = [np.stack([left, right])[:, mask]]

    # "The Matrix" and "The Matrix Reloaded"; "The Bourne Identity" and "The Bourne Supremacy".
    movie_indices, person_indices = cast.nonzero()
    keys = first_word_ids[movie_indices].astype(np.int64) << 32 | person_indices
    left, right, person_counts = _find_pairs(movie_indices, keys, len(titles))
    is_rare = np.bincount(first_word_ids)[first_word_ids[left]] <= MAX_SERIES_SIZE // 2
    # "Manhattan" and "Manhattan Murder Mystery" are left to the rule for extensions.
    is_phrase = pc.not_equal(names, first_words).to_numpy(zero_copy_only=False)
    # The first word must be a name: no story has it in lower case, and no "of" follows it.
    is_name = find_indices(first_words, catalog.words.spellings) < 0
    is_name &= ~pc.match_substring_regex(names, r"^\S+ (?:of|and) ").to_numpy(zero_copy_only=False)
    is_rare &= is_phrase[left] & is_phrase[right] & is_name[left] & is_name[right]
    pairs = zip(names.take(left).to_pylist(), names.take(right).to_pylist(), strict=True)
    is_prefix = np.array([_is_extension(*pair) for pair in pairs], bool)
    edges.append(np.stack([left, right])[:, is_prefix | (is_rare & (person_counts >= 2))])

    left, right = np.hstack(edges)
    mask = name_ids[left] != name_ids[right]
    graph = sparse.coo_array((mask[mask], (left[mask], right[mask])), (len(titles),) * 2)
    _, series_ids = connected_components(graph, directed=False)
    return SeriesIndex(series_ids, _find_previous(series_ids, years, numbers))


def _is_extension(prefix: str, name: str) -> bool:
    """One word of prefix is too little for a long name: "Seven" and "Seven Years in Tibet"."""
    return name.startswith(f"{prefix} ") and (" " in prefix or name.count(" ") == 1)


def _parse_numbers(names: pa.Array) -> np.ndarray:
    """Return the installment number in each of `names`, or 0."""
    texts = pc.struct_field(pc.extract_regex(names, _NUMBERED), "number")
    values = [*_NUMERALS, *map(str, range(1, len(_NUMERALS) + 1))]
    indices = pc.index_in(texts, pa.array(values)).fill_null(-1).to_numpy()
    return np.where(indices >= 0, indices % len(_NUMERALS) + 1, 0)


def _find_pairs(
    movie_indices: np.ndarray, keys: np.ndarray, movie_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ordered pairs of different movies that share a key, and how many they share."""
    _, key_indices, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    mask = (sizes[key_indices] > 1) & (sizes[key_indices] <= MAX_SERIES_SIZE)
    incidence = sparse.csr_array(
        (np.ones(mask.sum()), (movie_indices[mask], key_indices[mask])), (movie_count, len(sizes))
    )
    pairs = (incidence @ incidence.T).tocoo()
    mask = pairs.row != pairs.col
    return pairs.row[mask], pairs.col[mask], pairs.data[mask]


def _find_previous(series_ids: np.ndarray, years: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Order each series by year, then number. A gap in the numbers leaves no previous movie."""
    order = np.lexsort((numbers, years, series_ids))
    earlier, later = order[:-1], order[1:]
    is_first = np.diff(series_ids[order], prepend=-1)[:-1] != 0
    earlier_numbers = np.where(is_first, np.maximum(numbers[earlier], 1), numbers[earlier])
    is_next = np.where(
        numbers[later] > 0,
        (numbers[later] == earlier_numbers + 1) & (numbers[later] > 1),
        (years[later] > years[earlier]) & (years[later] <= years[earlier] + MAX_SEQUEL_GAP_YEARS),
    )
    mask = is_next & (series_ids[earlier] == series_ids[later])
    previous_indices = np.full(len(series_ids), -1, np.int32)
    previous_indices[later[mask]] = earlier[mask]
    return previous_indices
