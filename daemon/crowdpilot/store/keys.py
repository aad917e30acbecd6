"""Keys that mean the same after a restore, and so are never row ids."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Iterable, Mapping


def random_key(campaign_uuid: str) -> str:
    return f"{campaign_uuid}-{secrets.token_hex(10)}"


def market_uuid(campaign_uuid: str, market: str) -> str:
    """Two markets of one campaign may share an account, and must not see each other's postings."""
    return _digest(campaign_uuid, market) if market else campaign_uuid


def worker_key(market: str, worker: str) -> str:
    """Ids are unique only within a market."""
    return f"{worker} ({market})" if market else worker


def market_of_worker(markets: Iterable[str], worker: str) -> str:
    return next((it for it in markets if it and worker.endswith(worker_key(it, ""))), "")


def question_key(item: str, template: str, label: str = "") -> str:
    return "q" + _digest(item, template, label)[:20]


def place_key(campaign_uuid: str, market: str, place: str, worker: str) -> str:
    return _digest(campaign_uuid, market, place, worker)


def payment_key(campaign_uuid: str, market: str, place: str, worker: str, purpose: str) -> str:
    return _digest(campaign_uuid, market, place, worker, purpose)


def content_key(cells: Mapping[str, str]) -> str:
    return _digest(*(part for cell in sorted(cells.items()) for part in cell))[:20]


def personal_code(secret: str, worker: str) -> str:
    digest = hmac.digest(secret.encode(), f"code {worker}".encode(), "sha256")
    return base64.b32encode(digest).decode()[:10]


def terms_key(text: str) -> str:
    return _digest(*text.split()) if text.strip() else ""


def _digest(*parts: str) -> str:
    # Lengths keep ("ab", "c") apart from ("a", "bc").
    text = "".join(f"{len(part)}:{part}" for part in parts)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
