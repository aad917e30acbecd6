"""A campaign that runs as it is, on made-up product reviews."""

import json
import re
from importlib.resources import files
from itertools import product
from pathlib import Path
from random import Random

from crowdpilot.sdk import InputError
from crowdpilot.sdk.tables import write_table

_PRODUCTS = [
    "kettle",
    "backpack",
    "lamp",
    "keyboard",
    "tent",
    "blender",
    "umbrella",
    "radio",
    "toaster",
    "suitcase",
]
_OPENINGS = (
    "I bought this {} a month ago.",
    "This {} was a present.",
    "My second {} from this shop.",
    "We needed a {} in a hurry.",
    "The {} came on a Tuesday.",
)
_VERDICTS = {
    "yes": (
        "It works as well as on the first day.",
        "I would buy it again without thinking.",
        "Far sturdier than the price suggests.",
        "I expected to send it back, and was wrong.",
        "Not pretty, but it has never let me down.",
        "Two friends have ordered one since.",
        "I cannot find anything to complain about.",
        "It has earned its place in the house.",
        "Slow to arrive, and worth the wait.",
        "The best small purchase of my year.",
    ),
    "no": (
        "It broke within a week.",
        "I have asked for my money back.",
        "Lovely box. Shame about what was in it.",
        "It does everything except its job.",
        "I wanted to like it, I really did.",
        "It now lives at the back of a cupboard.",
        "Cheap, and still overpriced.",
        "The photos are the best thing about it.",
        "Fine, if you enjoy reading repair guides.",
        "My old one was better in every way.",
    ),
}


def write_starter(folder: Path, name: str | None = None) -> Path:
    """Write the campaign file and its items, and return the former."""
    campaign, items = folder / "campaign.toml", folder / "items.csv"
    for path in filter(Path.exists, (campaign, items)):
        raise InputError(f"{path} already exists. Choose another folder.")
    reviews = [
        (f"{opening.format(thing)} {verdict}", label)
        for label, verdicts in _VERDICTS.items()
        for thing, opening, verdict in product(_PRODUCTS, _OPENINGS, verdicts)
    ]
    Random(0).shuffle(reviews)
    write_table(
        items, ("id", "text", "positive"), ((f"r{n}", *each) for n, each in enumerate(reviews, 1))
    )
    name = name or re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip(".-")[:100] or "reviews"
    text = files(__name__).joinpath("campaign.toml").read_text(encoding="utf-8")
    campaign.write_text(
        text.replace('"reviews"', json.dumps(name, ensure_ascii=False), 1), encoding="utf-8"
    )
    return campaign
