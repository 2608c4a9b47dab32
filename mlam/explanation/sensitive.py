"""Finds text that must not be shown as a user's interest. See conf/sensitive_terms.yaml."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import yaml

from mlam.resources import get_resource_path

_TERM = regex.compile(r"[\p{L}\p{N}\p{M}*]+")
_LETTER = r"[\pL\pN\pM]"
_NON_LETTER = r"[^\pL\pN\pM]"
# Scripts without spaces have no word boundary to match.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}]")


class SensitiveTerms:
    """The built-in terms and `extra_terms`. Each word of a phrase is a term of its own."""

    def __init__(self, extra_terms: Sequence[str] = ()) -> None:
        terms, ambiguous_terms = _load_terms()
        self._word_pattern = _build_pattern([*terms, *ambiguous_terms, *_split_terms(extra_terms)])
        # In a title, a phrase must match whole: "the" of "the troubles" would match most titles.
        phrases = [" ".join(_split_terms([phrase])) for phrase in extra_terms]
        self._title_pattern = _build_pattern([*terms, *filter(None, phrases)])

    def match_words(self, texts: pa.Array) -> np.ndarray:
        """Return, for each story word or genre in `texts`, whether it has a term."""
        return _match_pattern(texts, self._word_pattern)

    def match_titles(self, titles: pa.Array) -> np.ndarray:
        """Return, for each of `titles`, whether it has a term that is not ambiguous."""
        return _match_pattern(titles, self._title_pattern)


@cache
def _load_terms() -> tuple[list[str], list[str]]:
    config = yaml.safe_load(get_resource_path("conf", "sensitive_terms.yaml").read_bytes())
    terms = (text for languages in config["terms"].values() for text in languages.values())
    return _split_terms(terms), _split_terms(config["ambiguous_terms"].values())


def _split_terms(texts: Iterable[str]) -> list[str]:
    text = unicodedata.normalize("NFKC", " ".join(texts)).casefold()
    return [term for term in _TERM.findall(text.replace("'s", "")) if term.strip("*")]


def _build_pattern(terms: list[str]) -> str:
    """Return an RE2 pattern. Wildcards at a term's ends drop the boundary, to keep it small."""
    groups: dict[tuple[str, str], list[str]] = {}
    for term in terms:
        is_unspaced = bool(_UNSPACED.search(term))
        start = "" if is_unspaced or term.startswith("*") else f"(?:^|{_NON_LETTER})"
        end = "" if is_unspaced or term.endswith("*") else f"(?:e?s)?(?:$|{_NON_LETTER})"
        body = re.sub(r"\*+", lambda _: f"{_LETTER}*", term.strip("*"))
        groups.setdefault((start, end), []).append(body.replace(" ", f"{_NON_LETTER}+"))
    return "|".join(f"{start}(?:{'|'.join(group)}){end}" for (start, end), group in groups.items())


def _match_pattern(texts: pa.Array, pattern: str) -> np.ndarray:
    normalized = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    matches = pc.match_substring_regex(normalized, pattern).fill_null(False)
    return matches.to_numpy(zero_copy_only=False)
