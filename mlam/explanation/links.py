"""Finds what each recommended movie shares with each of the watches attributed to it."""

from typing import NamedTuple

import numpy as np

from mlam.explanation.evidence import MovieArrays, TokenArrays
from mlam.model.compilation import compiled

# The genre overlap of a watch that a line may not name.
UNNAMEABLE = -1.0


class SharedTokens(NamedTuple):
    """[pairs, watches]: the vocabulary indices of the two best shared tokens, or -1."""

    first: np.ndarray
    second: np.ndarray


@compiled
def compute_genre_overlaps(
    movies: MovieArrays,
    movie_indices: np.ndarray,
    watch_indices: np.ndarray,
    unknown_overlap: float,
) -> np.ndarray:
    """Return the genre cosine for each of `watch_indices` ([pairs, watches]), or UNNAMEABLE.

    A watch that an earlier column already holds is UNNAMEABLE too. `unknown_overlap` is the
    result where either movie has no genre.
    """
    nameable_mask, title_ids = movies.nameable_mask, movies.title_ids
    genre_mask, vectors = movies.genre_mask, movies.genre_vectors
    overlaps = np.full(watch_indices.shape, UNNAMEABLE, np.float32)
    for pair, movie in enumerate(movie_indices):
        for column in range(watch_indices.shape[1]):
            watch = watch_indices[pair, column]
            # A remake's namesake would read as the movie itself.
            if watch < 0 or not nameable_mask[watch] or title_ids[0, watch] == title_ids[0, movie]:
                continue
            is_repeated = False
            for earlier in range(column):
                is_repeated |= watch_indices[pair, earlier] == watch
            if is_repeated:
                continue
            overlap = np.float32(0)
            for genre in range(vectors.shape[1]):
                overlap += vectors[movie, genre] * vectors[watch, genre]
            is_known = genre_mask[movie] and genre_mask[watch]
            overlaps[pair, column] = overlap if is_known else unknown_overlap
    return overlaps


@compiled
def find_shared_tokens(
    tokens: TokenArrays,
    token_keys: np.ndarray,
    movie_indices: np.ndarray,
    watch_indices: np.ndarray,
    watch_mask: np.ndarray,
) -> SharedTokens:
    """Return those of `token_keys` ([pairs, tokens], best first) with most weight in both movies.

    Only the watches in `watch_mask` ([pairs, watches]) are searched.
    """
    offsets, keys, weights, group_ids = tokens
    firsts = np.full(watch_indices.shape, -1, np.int32)
    seconds = firsts.copy()
    for pair, movie in enumerate(movie_indices):
        for rank in range(token_keys.shape[1]):
            key = token_keys[pair, rank]
            if (
                key < 0
                or weights[key] <= 0
                or not _has_key(keys, offsets[movie], offsets[movie + 1], key)
            ):
                continue
            for column in range(watch_indices.shape[1]):
                watch = watch_indices[pair, column]
                if not watch_mask[pair, column] or not _has_key(
                    keys, offsets[watch], offsets[watch + 1], key
                ):
                    continue
                first, second = firsts[pair, column], seconds[pair, column]
                if first < 0 or group_ids[key] == group_ids[first]:
                    if first < 0 or weights[key] > weights[first]:
                        firsts[pair, column] = key
                elif weights[key] > weights[first]:
                    firsts[pair, column], seconds[pair, column] = key, first
                elif second < 0 or weights[key] > weights[second]:
                    seconds[pair, column] = key
    return SharedTokens(firsts, seconds)


@compiled
def _has_key(keys: np.ndarray, start: int, stop: int, key: int) -> bool:
    """Rows are short, and a scan without branches is faster than a binary search."""
    is_found = False
    for index in range(np.uint64(start), np.uint64(stop)):
        is_found |= keys[index] == key
    return is_found
