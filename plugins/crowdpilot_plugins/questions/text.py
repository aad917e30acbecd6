"""Typed answers: short ones that are right or wrong whole, and long ones judged word by word."""

import re
import unicodedata
from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import Field, JsonValue, model_validator
from rapidfuzz.distance import Levenshtein

from crowdpilot.sdk import Cells, Form, InvalidResponseError, QuestionKind

END_PUNCTUATION = ".,;:!?…。、؟।\N{FULLWIDTH EXCLAMATION MARK}\N{FULLWIDTH QUESTION MARK}"
#: Chinese and Japanese have no spaces, so each of their characters counts as a word.
UNSPACED = "\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"

_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
# Not \w, which would cut Indic words at every vowel sign.
_PUNCTUATION = "".join(it for it in map(chr, range(0x10000)) if unicodedata.category(it)[0] == "P")
_LETTER = rf"[^\s{re.escape(_PUNCTUATION)}{UNSPACED}]"
WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}+(?:(?:[{_APOSTROPHES}]|(?<=\d)[.,](?=\d)){_LETTER}+)*")

_NO_APOSTROPHES = str.maketrans("", "", _APOSTROPHES)
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\u200b\ufeff]")
# A space between digits matters: 1 1/2 is not 11/2.
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def words_of(text: str) -> tuple[str, ...]:
    """One for each match of `WORD`, without case or punctuation."""
    joined = "\n".join(WORD.findall(text))
    return tuple(joined.casefold().translate(_NO_APOSTROPHES).split())


class Text(QuestionKind):
    default_aggregator = "chinese-restaurant"
    plain_aggregator = "commonest"
    is_categorical = False
    widget: ClassVar[str] = "line"

    max_length: int = Field(default=200, ge=1, le=20_000)
    #: A shown column whose text is in the box from the start, to be edited.
    start_from: str = ""

    @model_validator(mode="after")
    def _shows_its_start(self) -> Self:
        if self.start_from and self.start_from not in self.show:
            raise ValueError(f"'start_from' names {self.start_from!r}, so add that to 'show'")
        return self

    @property
    def form_columns(self) -> Sequence[str]:
        return [self.start_from] if self.start_from else []

    @staticmethod
    def key(text: str) -> str:
        """What all the spellings of one answer have in common."""
        folded = " ".join(unicodedata.normalize("NFC", text.casefold()).split())
        return _IDLE_SPACE.sub("", folded.rstrip(END_PUNCTUATION + " ") or folded)

    def form(self, cells: Cells) -> Form:
        start = cells.get(self.start_from, "") if self.start_from else ""
        return Form(self.widget, self.prompt, high=self.max_length, start=start)

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        if submitted is None or isinstance(submitted, list | dict):
            raise InvalidResponseError("The answer must be text.")
        text = self._tidy(unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", str(submitted))))
        if not text:
            raise InvalidResponseError("The answer is empty.")
        if len(text) > self.max_length:
            raise InvalidResponseError(
                f"The answer has {len(text):,} characters, and 'max_length' is {self.max_length:,}."
            )
        return text

    def is_right(self, answer: JsonValue, truth: JsonValue) -> bool:
        return self.key(str(answer)) == self.key(str(truth))

    def _tidy(self, text: str) -> str:
        return " ".join(text.split())


class Transcript(Text):
    default_aggregator = "consensus"
    error_name = "word error rate"
    widget = "paragraph"

    max_length: int = Field(default=5000, ge=1, le=20_000)

    @staticmethod
    def key(text: str) -> str:
        return " ".join(words_of(text))

    def error(self, answer: JsonValue, truth: JsonValue) -> float:
        wanted = words_of(str(truth))
        return Levenshtein.distance(words_of(str(answer)), wanted) / max(len(wanted), 1)

    def _tidy(self, text: str) -> str:
        """Line breaks are kept, as they may part speakers."""
        return "\n".join(" ".join(words) for line in text.split("\n") if (words := line.split()))
