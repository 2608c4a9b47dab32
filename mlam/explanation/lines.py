"""Renders selected reasons as the columns `reason`, `reason_type` and `reason_parts`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlam.data.ragged import build_offsets
from mlam.explanation.arrays import take_encoded
from mlam.explanation.evidence import EvidenceIndex
from mlam.explanation.selection import Selection
from mlam.explanation.templates import TemplateId


def render_reasons(
    index: EvidenceIndex, selection: Selection, movie_ids: pa.Array
) -> dict[str, pa.Array]:
    """Return the three columns by name. `movie_ids` are the catalog's."""
    features, template_ids = index.features, selection.template_ids
    titles = pa.concat_arrays([features.titles, index.short_titles])
    title_indices = selection.watch_indices + len(movie_ids) * (selection.shortened > 0)

    def select_first_values(*expected_ids: TemplateId) -> np.ndarray:
        return np.where(np.isin(template_ids, expected_ids), selection.first_values, -1)

    first_words = select_first_values(TemplateId.TWO_WORDS, TemplateId.ONE_WORD)
    values = {
        "title": (titles, title_indices),
        "person": (features.person_names, select_first_values(TemplateId.PERSON)),
        "genre": (features.genre_names, select_first_values(TemplateId.GENRE)),
        "word": (index.word_ratings.texts, first_words),
        "second_word": (index.word_ratings.texts, selection.second_values),
    }
    words = np.stack([first_words, selection.second_values], axis=1)
    parts = {
        "template": take_encoded(pa.array([t.name for t in index.templates]), template_ids),
        "movie_id": take_encoded(movie_ids, selection.watch_indices),
        "title": take_encoded(*values["title"]),
        "person": take_encoded(*values["person"]),
        "words": pa.ListArray.from_arrays(
            build_offsets((words >= 0).sum(1)).astype(np.int32),
            take_encoded(index.word_ratings.texts, words[words >= 0]),
            mask=pa.array(first_words < 0),
        ),
        "genre": take_encoded(*values["genre"]),
    }
    types = pc.dictionary_encode(pa.array([template.reason_type for template in index.templates]))
    return {
        "reason": _render_lines(index, selection, title_indices, values),
        "reason_type": take_encoded(types.dictionary, types.indices.to_numpy()[template_ids]),
        "reason_parts": pa.StructArray.from_arrays(list(parts.values()), list(parts)),
    }


def _render_lines(
    index: EvidenceIndex,
    selection: Selection,
    title_indices: np.ndarray,
    values: dict[str, tuple[pa.Array, np.ndarray]],
) -> pa.Array:
    """`values` maps a placeholder to its texts and [pairs] indices. Each line is built once."""
    value_ids, _ = _factorize(
        selection.first_values.astype(np.int64) << 32 | selection.second_values + 1
    )
    line_ids, row_indices = _factorize(
        (value_ids.astype(np.int64) << 32 | title_indices + 1) * len(TemplateId)
        + selection.template_ids
    )
    order = np.argsort(selection.template_ids[row_indices], kind="stable")
    row_indices = row_indices[order]
    offsets = np.searchsorted(selection.template_ids[row_indices], np.arange(len(TemplateId) + 1))
    lines = []
    for template, start, stop in zip(index.templates, offsets[:-1], offsets[1:], strict=True):
        terms = [pa.repeat(template.literals[0], stop - start)]
        for placeholder, literal in zip(template.placeholders, template.literals[1:], strict=True):
            texts, indices = values[placeholder]
            terms += [texts.take(indices[row_indices[start:stop]]), literal]
        lines.append(pc.binary_join_element_wise(*terms, ""))
    # Two watches can share a title, and pandas requires a dictionary without duplicates.
    distinct = pc.dictionary_encode(pa.concat_arrays(lines))
    codes = distinct.indices.to_numpy()[np.argsort(order)]
    return pa.DictionaryArray.from_arrays(codes[line_ids], distinct.dictionary, safe=False)


def _factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a dense id for each of `keys`, and for each id the index of a key that has it."""
    encoded = pc.dictionary_encode(pa.array(keys))
    ids, key_indices = encoded.indices.to_numpy(), np.empty(len(encoded.dictionary), np.int64)
    key_indices[ids] = np.arange(len(keys))
    return ids, key_indices
