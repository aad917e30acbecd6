"""Which questions share a page, and on what terms such a page is bought."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from crowdpilot import sdk


@dataclass(frozen=True)
class PayGroup:
    #: Empty for the questions on the market's own terms, and otherwise its one template's.
    name: str
    templates: tuple[str, ...]
    #: The fields of an offer that its question states.
    terms: Mapping[str, Any]

    def offer(self, usual: sdk.Offer) -> sdk.Offer:
        own = replace(usual, **self.terms)
        return replace(own, page_size=min(own.page_size, usual.page_size))
