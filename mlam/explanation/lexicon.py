"""The word lists of conf/story_words.yaml."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import yaml

from mlam.data.ids import find_indices
from mlam.resources import get_resource_path


class Lexicon(NamedTuple):
    subjects: list[str]
    details: list[str]
    filler: list[str]
    formats: list[str]
    placeholders: list[str]


@cache
def load_lexicon() -> Lexicon:
    config = yaml.safe_load(get_resource_path("conf", "story_words.yaml").read_bytes())
    return Lexicon(
        **{key: text.split(", " if "," in text else " ") for key, text in config.items()}
    )


def match_entries(words: pa.Array, entries: list[str]) -> np.ndarray:
    """Return, for each of `words`, whether it is one of `entries` or its plural."""
    stems = (re.sub("(?<=[^aeou])y$", "ie", re.sub("(s|x|ch|sh|ro)$", r"\1e", e)) for e in entries)
    return find_indices(words, [*entries, *(f"{stem}s" for stem in stems)]) >= 0
