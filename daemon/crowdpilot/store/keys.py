"""Keys that mean the same after a restore, and so are never row ids."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Mapping


def random_key(campaign_uuid: str) -> str:
    return f"{campaign_uuid}-{secrets.token_hex(10)}"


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
