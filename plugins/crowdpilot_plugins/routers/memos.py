"""What routers and controllers store between calls, as typed values."""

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

_PACKED = np.dtype("<f2")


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


def as_table(stored: object) -> dict[str, Any]:
    """A copy of stored state, which is not yet a table on the first call."""
    return dict(stored) if isinstance(stored, dict) else {}


def pack(values: FloatArray) -> str:
    """Flat and to three digits. Every visit reads these, and a text parses faster than a list."""
    return b64encode(values.astype(_PACKED).tobytes()).decode()


def unpack(given: Any) -> FloatArray:
    """Numbers that were never packed pass through, so that a memo can be built from them."""
    if isinstance(given, str):
        given = np.frombuffer(b64decode(given), _PACKED)
    return np.asarray(given, np.float64)


Packed = Annotated[FloatArray, PlainValidator(unpack), PlainSerializer(pack)]
