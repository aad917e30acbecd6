"""Telling when two suggestions are spellings of one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from crowdpilot_plugins.questions.text import words_of

_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_ARTICLES = ("a", "an", "the")
#: In turn, these give an English noun and its plural one stem.
_ENDINGS = [
    (re.compile(ending), instead)
    for ending, instead in [
        (r"(?<=..[^su])s$|(?<=[^n]nu)s$", ""),
        (r"(?<=..[sxzho])e$", ""),
        (r"(?<=..)ie$", "y"),
    ]
]


@lru_cache(maxsize=100_000)
def fold(name: str) -> str:
    """Without case, accents, punctuation, spaces, a first article or English plurals.

    Near misses stay apart, as "Vitamin A" and "Vitamin B" must. Synonyms and slips of the hand
    are merged later, by the items that they share.
    """
    plain = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", name.casefold()))
    words = words_of(plain.replace("&", " and ").replace("#", " sharp "))
    if len(words) > 1 and words[0] in _ARTICLES:
        words = words[1:]
    return "".join(map(_stem, words)) or name


def _stem(word: str) -> str:
    for ending, instead in _ENDINGS:
        word = ending.sub(instead, word)
    return word


def spellings(names: Iterable[str]) -> dict[str, str]:
    """By folded name, the commonest spelling, or else the first."""
    found: dict[str, str] = {}
    for name, _ in Counter(it.rstrip(".") or it for it in names).most_common():
        found.setdefault(fold(name), name)
    return found
