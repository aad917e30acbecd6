"""A router's notes and state as typed values."""

from base64 import b64decode, b64encode
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    ValidationError,
)

from crowdpilot.sdk import FloatArray


class Memo(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def recall(cls, stored: JsonValue) -> Self | None:
        """None if there is nothing yet, or if it was left by the router before an edit."""
        try:
            return cls.model_validate(stored)
        except ValidationError:
            return None

    def stored(self) -> JsonValue:
        return self.model_dump()


def _unpack(given: Any) -> FloatArray:
    if isinstance(given, str):
        given = np.frombuffer(b64decode(given), "<f2")
    return np.asarray(given, np.float64)


def _pack(values: FloatArray) -> str:
    return b64encode(values.astype("<f2").tobytes()).decode()


#: Stored flat and to three digits. Every visit reads these, and one text parses faster than a list.
Packed = Annotated[FloatArray, PlainValidator(_unpack), PlainSerializer(_pack)]
