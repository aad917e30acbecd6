"""A visit, as the signed token that each form carries. It works in a frame, with no cookie."""

from dataclasses import dataclass
from typing import Literal, Self

from crowdpilot import sdk
from crowdpilot.store import signing


@dataclass(frozen=True)
class Ticket:
    #: None in a preview.
    arrival: sdk.Arrival | None
    #: The form that carries it.
    step: Literal["welcome", "quiz", "page", "wait", "seat"]
    #: Which page, or which attempt at the quiz, so that sending a form twice counts once.
    #: For a wait, when it began, and for a seat in a pool, its place.
    turn: str = ""

    def sign(self, secret: str) -> str:
        return signing.sign(
            secret, "ticket", [self.arrival and vars(self.arrival), self.step, self.turn]
        )

    @classmethod
    def read(cls, secret: str, token: str) -> Self | None:
        match signing.verify(secret, "ticket", token):
            case [arrival, step, turn]:
                return cls(arrival and sdk.Arrival(**arrival), step, turn)
        return None
