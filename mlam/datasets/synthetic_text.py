"""Generates names, titles and stories for synthetic movies from synthetic.yaml."""

import random
import string
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from mlam.data.tokenization import normalize_word, split_story

_TEMPLATE_KEYS = (
    *("openings", "developments", "asides", "subplots", "niche_sentences", "turns", "endings"),
)
_THEME_SLOTS = ("role", "place", "thing", "goal", "trouble")
_WORDS_PER_NICHE = 4
_NICHE_WORDS_PER_STORY = 3
# A word that more themes use is not specific to any of them.
_MAX_THEMES_PER_WORD = 3


@cache
def load_phrases() -> dict[str, Any]:
    """Return synthetic.yaml, with each "a|b" split into a list."""

    def split_alternatives(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: split_alternatives(inner) for key, inner in value.items()}
        return value.split("|") if isinstance(value, str) else value

    source = files("mlam.datasets").joinpath("synthetic.yaml").read_bytes()
    return dict(split_alternatives(yaml.safe_load(source)))


def get_theme_words() -> dict[str, frozenset[str]]:
    """Return each theme's normalized words, without those that any story may use."""

    def extract_words(lines: list[str]) -> frozenset[str]:
        sentences = (sentence for line in lines for sentence in split_story(line))
        return frozenset(normalize_word(word) for _, words in sentences for word in words)

    phrases = load_phrases()
    template_words = extract_words(
        [
            literal
            for key in _TEMPLATE_KEYS
            for template in phrases[key]
            for literal, *_ in string.Formatter().parse(template)
        ]
    )
    words_by_theme = {
        name: extract_words([line for slot in _THEME_SLOTS for line in theme[slot]])
        - template_words
        for name, theme in phrases["themes"].items()
    }
    theme_counts = Counter(word for words in words_by_theme.values() for word in words)
    return {
        name: frozenset(word for word in words if theme_counts[word] <= _MAX_THEMES_PER_WORD)
        for name, words in words_by_theme.items()
    }


class Protagonist(NamedTuple):
    full_name: str
    given_name: str


class TextGenerator:
    """Generates the text of one catalogue. Its titles, people and niche words are unique."""

    def __init__(self, movie_count: int, seed: int) -> None:
        self._random = random.Random(seed)
        self._phrases = load_phrases()
        self._titles: set[str] = set()
        # Sized so that the vocabulary reaches MovieLens's 22,000 words at 3,900 movies.
        self._names = [self._generate_word() for _ in range(int(1500 * movie_count**0.5))]
        self._used_words = set(self._names)

    def generate_people(self, count: int) -> list[str]:
        people: dict[str, None] = {}
        while len(people) < count:
            people[self._generate_person()] = None
        return list(people)

    def generate_protagonist(self) -> Protagonist:
        full_name = self._generate_person()
        return Protagonist(full_name, full_name.split()[0])

    def generate_niche_words(self, theme: str, niche_number: int) -> tuple[str, ...]:
        """Return the lower-case topical words of the theme's `niche_number`-th niche, from 0."""
        listed = self._phrases["themes"][theme]["niches"]
        if niche_number < len(listed):
            return tuple(listed[niche_number].split())
        words: list[str] = []
        while len(words) < _WORDS_PER_NICHE:
            word = self._generate_word()
            # Lengthening ends the search even when every short word is taken.
            while word in self._used_words:
                word += self._random.choice(self._phrases["middles"])
            self._used_words.add(word)
            words.append(word.lower())
        return tuple(words)

    def generate_title(self, theme: str, protagonist: Protagonist) -> str:
        choose, phrases = self._random.choice, self._phrases
        while True:
            title = choose(phrases["titles"]).format(
                noun=choose(phrases["themes"][theme]["title"]),
                adjective=choose(phrases["adjectives"]),
                town=choose(self._names),
                hero=protagonist.given_name,
            )
            if title not in self._titles:
                self._titles.add(title)
                return str(title)

    def generate_story(
        self, themes: Sequence[str], protagonist: Protagonist, niche_words: Sequence[str]
    ) -> str:
        """Return four sentences on `themes[0]` and one that is neutral or on `themes[1]`.

        A sixth sentence holds three of `niche_words`, unless that is empty.
        """
        choose, phrases = self._random.choice, self._phrases
        main, *subplot = (_Slots(self, phrases["themes"][name], protagonist) for name in themes)
        sentences = [
            choose(phrases["openings"]).format_map(main),
            choose(phrases["developments"]).format_map(main),
            choose(phrases["subplots"]).format_map(subplot[0])
            if subplot
            else choose(phrases["asides"]).format_map(main),
        ]
        if niche_words:
            words = self._random.sample(niche_words, _NICHE_WORDS_PER_STORY)
            template = choose(phrases["niche_sentences"])
            sentences.append(template.format(*words, hero=main["hero"], town=main["town"]))
        sentences += [choose(phrases[key]).format_map(main) for key in ("turns", "endings")]
        return " ".join(sentences)

    def fill_slot(self, slot: str, unused_phrases: list[str]) -> str:
        """Return a value for the placeholder `slot`, and remove it from `unused_phrases`."""
        if slot == "town":
            return self._random.choice(self._names)
        if slot == "person":
            return self._generate_person()
        # The last phrase is kept, so a story repeats one only when no other is left.
        index = self._random.randrange(len(unused_phrases))
        return unused_phrases.pop(index) if len(unused_phrases) > 1 else unused_phrases[0]

    def _generate_person(self) -> str:
        choose = self._random.choice
        return f"{choose(self._phrases['given_names'])} {choose(self._names)}"

    def _generate_word(self) -> str:
        choose, phrases = self._random.choice, self._phrases
        middle = choose(phrases["middles"]) if self._random.random() < 0.85 else ""
        return str(choose(phrases["starts"]) + middle + choose(phrases["ends"]))


class _Slots(dict[str, str]):
    """The values of a story's placeholders, sampled on access."""

    def __init__(
        self, generator: TextGenerator, theme: dict[str, list[str]], protagonist: Protagonist
    ) -> None:
        super().__init__(hero_in_full=protagonist.full_name, hero=protagonist.given_name)
        self._generator = generator
        self._unused_phrases = {slot: list(theme[slot]) for slot in _THEME_SLOTS}

    def __missing__(self, slot: str) -> str:
        return self._generator.fill_slot(slot, self._unused_phrases.get(slot, []))
