"""Finds a movie by its id, or by its title as people type it."""

import re
import unicodedata
from collections import defaultdict
from difflib import get_close_matches
from functools import cached_property

import pyarrow as pa
import regex

from mlam.errors import InputError

MAX_SUGGESTIONS = 5
_ARTICLE = "the|an?|les?|la|l'|il|el|los|las|der|die|das"
_YEAR = re.compile(r"[\s,(]+((?:18|19|20)\d\d)\)?\s*$")
_ARTICLES = re.compile(rf"^(?:{_ARTICLE})\s+|^l'|,\s*(?:{_ARTICLE})$")
_ALTERNATIVE_TITLE = re.compile(r"\((?:a\.k\.a\. )?([^()]*)\)")
_IGNORED_CHARACTER = regex.compile(r"[^\p{L}\p{N}\p{M}]|[\u0300-\u036f]")


class TitleIndex:
    """Every method returns catalog indices. `find_*` raise InputError with suggestions."""

    def __init__(self, movies: pa.Table) -> None:
        self.ids: list[str] = movies["movie_id"].to_pylist()
        self.titles: list[str] = [title or "" for title in movies["title"].to_pylist()]
        self.years: list[int | None] = movies["year"].to_pylist()
        self.indices_by_id = {movie_id: index for index, movie_id in enumerate(self.ids)}

    def find_by_id(self, movie: str | int) -> int:
        """Look `movie` up as an id, then as a title."""
        index = self.indices_by_id.get(str(movie))
        return self._find_unique_title(str(movie)) if index is None else index

    def find_by_title(self, movie: str | int) -> int:
        """Look `movie` up as a title first, so that the title "300" is not read as the id 300."""
        if isinstance(movie, str) and self._match_title(movie):
            return self._find_unique_title(movie)
        return self.find_by_id(movie)

    def search(self, text: str, limit: int) -> list[int]:
        """Return exact matches, then titles that contain `text`, then titles that resemble it."""
        key, indices_by_key = _normalize_title(_YEAR.sub("", text)), self._indices_by_key
        keys = sorted((other for other in indices_by_key if key and key in other), key=len)
        keys += get_close_matches(key, indices_by_key, limit, 0.7)
        indices = self._match_title(text) + [i for other in keys for i in indices_by_key[other]]
        return list(dict.fromkeys(indices))[:limit]

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices_by_key = defaultdict(list)
        for index, title in enumerate(self.titles):
            name = _YEAR.sub("", title) if title.endswith(")") else title
            names = [
                title,
                name,
                _ALTERNATIVE_TITLE.sub("", name),
                *_ALTERNATIVE_TITLE.findall(name),
            ]
            for key in set(map(_normalize_title, names)) - {""}:
                indices_by_key[key].append(index)
        return dict(indices_by_key)

    def _match_title(self, text: str) -> list[int]:
        indices = self._indices_by_key.get(_normalize_title(text), [])
        if not indices and (year := _YEAR.search(text)):
            namesakes = self._indices_by_key.get(_normalize_title(text[: year.start()]), [])
            indices = [i for i in namesakes if year[1] in f"{self.years[i]} {self.titles[i]}"]
        return [i for i in indices if self.titles[i].casefold() == text.casefold()] or indices

    def _find_unique_title(self, text: str) -> int:
        indices = self._match_title(text)
        if len(indices) == 1:
            return indices[0]
        if indices:
            raise InputError(
                f"{len(indices)} movies are called {text!r}: {self._format_movies(indices)}."
            )
        suggestions = self.search(text, MAX_SUGGESTIONS)
        hint = f" Did you mean {self._format_movies(suggestions)}?" if suggestions else ""
        raise InputError(f"No movie has the id or title {text!r}.{hint}")

    def _format_movies(self, indices: list[int]) -> str:
        return " or ".join(
            f"{self.titles[i]!r} (id {self.ids[i]!r})" for i in indices[:MAX_SUGGESTIONS]
        )


def _normalize_title(title: str) -> str:
    """Return `title` without case, accents, punctuation, spaces or its article."""
    text = unicodedata.normalize("NFKD", title).casefold().replace("&", "and").replace("’", "'")
    return str(_IGNORED_CHARACTER.sub("", _ARTICLES.sub("", text.strip())))
