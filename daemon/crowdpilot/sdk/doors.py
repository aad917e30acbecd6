"""How a hosted market's workers come to the work site, and how they leave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit


@dataclass(frozen=True, kw_only=True)
class Door:
    #: Anyone with the link, the holders of personal links, or whoever `Market.greet` names.
    admits: Literal["anyone", "invited", "named"]
    #: What the requester must add to the link, for display.
    link_query: str = ""


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """Who has come, by the market's account. A walk-in market names only the worker."""

    worker: str
    place: str | None = None
    posting: str | None = None
    #: Where the market collects the answers: the page's form is posted there with `fields`,
    #: and every value percent-encoded.
    submit_to: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SendOff:
    """What a worker takes back to the market, to be paid there."""

    code: str
    url: str | None = None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
