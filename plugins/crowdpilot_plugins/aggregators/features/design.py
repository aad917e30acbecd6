"""From items' cells to a sparse matrix: a constant, standardised numbers, then hashed words."""

import math
import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array, hstack

from crowdpilot.sdk import Cells, FloatArray, InputError, IntArray, InvalidResponseError, Parameters
from crowdpilot_plugins.questions.number import read_number

#: Only the commonest are kept, which bounds the size of a stored classifier.
_MOST_WORDS = 2**15
#: In standard deviations. An outlier must not outvote any number of workers.
_MOST_DEVIATION = 6
#: Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class Items:
    def __init__(
        self, cells: Sequence[Cells], features: Sequence[str], text: Sequence[str]
    ) -> None:
        numbers = [_number(column, each.get(column, "")) for each in cells for column in features]
        self._numbers = np.array(numbers, np.float64).reshape(len(cells), len(features))
        hashes: list[int] = []
        counts = []
        for each in cells:
            # Seeded by position, so that one word in two columns is two features.
            words = {
                crc32(word.encode(errors="replace"), seed)
                for seed, column in enumerate(text)
                for word in _WORD.findall(each.get(column, "").casefold())
            }
            hashes += words
            counts.append(len(words))
        self._hashes = np.array(hashes, np.int64)
        self._owners = np.repeat(np.arange(len(cells)), counts)

    def encoding(self) -> Parameters:
        """What `design` needs in order to treat any later items as it does these."""
        counts = np.maximum((~np.isnan(self._numbers)).sum(axis=0), 1)
        means = np.nansum(self._numbers, axis=0) / counts
        spreads = np.sqrt(np.nansum((self._numbers - means) ** 2, axis=0) / counts)
        # Rounding leaves a constant column with a spread just above zero.
        spreads[spreads <= 1e-12 * np.abs(means)] = np.inf
        words, uses = np.unique(self._hashes, return_counts=True)
        commonest = np.argsort(-uses, kind="stable")[: min((uses > 1).sum(), _MOST_WORDS)]
        return {"means": means, "spreads": spreads, "words": np.sort(words[commonest])}

    def design(self, encoding: Parameters) -> csr_array:
        """An empty cell or an unknown word stores nothing, which for a number is the mean."""
        standard = (self._numbers - encoding["means"]) / encoding["spreads"]
        standard = np.clip(standard, -_MOST_DEVIATION, _MOST_DEVIATION)
        dense: FloatArray = np.column_stack([np.ones(len(standard)), standard])
        rows, columns = np.nonzero(~np.isnan(dense))
        numbers = csr_array((dense[rows, columns], (rows, columns)), shape=dense.shape)
        design: csr_array = hstack([numbers, self._words(encoding["words"])], format="csr")
        return design

    def _words(self, known: IntArray) -> csr_array:
        at = np.searchsorted(known, self._hashes)
        found = np.append(known, -1)[at] == self._hashes
        owners = self._owners[found]
        # Rows of unit length, so that a long text is no louder than a short one.
        values: FloatArray = np.bincount(owners)[owners] ** -0.5
        return csr_array((values, (owners, at[found])), shape=(len(self._numbers), len(known)))


def _written_out(column: str, text: str) -> float:
    try:
        return read_number(text)
    except InvalidResponseError as error:
        raise InputError(
            f"The column {column!r} is among the 'features', but {error} "
            "If it holds words, list it under 'text'."
        ) from None


def _number(column: str, cell: str) -> float:
    if not (text := cell.strip()):
        return math.nan
    try:
        number = float(text)
    except ValueError:
        number = _written_out(column, text)
    # The bound leaves room to square it.
    if not abs(number) < 1e100:
        raise InputError(
            f"The column {column!r} is among the 'features', but {cell!r:.80} is not a number. "
            "Correct that cell, or list the column under 'text'."
        )
    return number
