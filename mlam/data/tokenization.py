"""Stories as sentences and words. Every piece is a substring, so an explanation can quote it."""

import re
import unicodedata
from functools import lru_cache

import regex
import sentencex

# Marks belong to their word in Hindi and Arabic, and so does the zero-width non-joiner in Persian.
_WORD = regex.compile(
    r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:(?:['’\u200c\u200d]|(?<=\d)[.,](?=\d))[\p{L}\p{N}\p{M}]+)*"
)
# The same rule for ASCII, which the standard library matches about twice as fast.
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:(?:'|[.,](?<=\d.)(?=\d))[A-Za-z0-9]+)*")
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
)
# Wikipedia's "[1]" is not part of the story.
_FOOTNOTE = re.compile(r"\[\d+\]")


def split_story(story: str) -> list[tuple[str, list[str]]]:
    """Each sentence that has a word, with its words, all exactly as they stand in the story."""
    # The English rules know every script's full stop; they differ only in abbreviations.
    sentences = (sentence.strip() for sentence in sentencex.segment("en", story))
    return [(sentence, words) for sentence in sentences if (words := _words(sentence))]


@lru_cache(maxsize=1 << 18)
def normalize_word(word: str) -> str:
    """The vocabulary's key for a word: one case, one Unicode form, and no possessive ending."""
    key = unicodedata.normalize("NFKC", word).casefold().replace("’", "'")
    return key.removesuffix("'s") or key


def _words(sentence: str) -> list[str]:
    if "[" in sentence:
        sentence = _FOOTNOTE.sub(" ", sentence)
    if sentence.isascii():
        return _ASCII_WORD.findall(sentence)
    if not _UNSPACED.search(sentence):
        return list(_WORD.findall(sentence))
    # Scripts without spaces need ICU's dictionaries, which most catalogues never have to load.
    from icu4py.breakers import WordBreaker

    return [word for piece in WordBreaker(sentence, "en") for word in _WORD.findall(piece)]
