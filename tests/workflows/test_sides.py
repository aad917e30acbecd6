"""Ballots and orders, apart from any workflow."""

import pytest

from crowdpilot import sdk
from crowdpilot_plugins.questions.sides import Ballot, Order, side_cells

BALLOT = Ballot(prompt="Which?", compare=("name",))
ORDER = Order(prompt="In order?", compare=("name",))
ITEMS = side_cells(
    [sdk.Item(n, key, {"name": key.upper(), "secret": "!"}) for n, key in enumerate("abc")],
    ["name"],
)


def test_a_side_shows_only_what_is_compared():
    assert [(it.item, it.shown) for it in BALLOT.form(ITEMS).sides] == [
        (key, {"name": key.upper()}) for key in "abc"
    ]


@pytest.mark.parametrize("given", [1, "side 1", "b"])
def test_a_pick_has_several_spellings(given):
    assert BALLOT.parse(given, ITEMS) == 1
    assert BALLOT.describe(1, ITEMS) == "b"


def test_an_order_survives_being_described():
    order = ORDER.parse("side 2|side 0|side 1", ITEMS)
    assert order == ORDER.parse(ORDER.describe(order, ITEMS), ITEMS) == [2, 0, 1]


def test_texts_are_named_by_their_words():
    assert BALLOT.describe(1, side_cells([{"name": "x"}, {"name": "y"}], ["name"])) == "y"


@pytest.mark.parametrize(
    ("kind", "given"),
    [(BALLOT, it) for it in (3, True, None, "side 3", [0])]
    + [(ORDER, it) for it in ([0, 1], [0, 1, 1], "", None)],
)
def test_what_names_no_side_or_misses_one_is_refused(kind, given):
    with pytest.raises(sdk.InvalidResponseError):
        kind.parse(given, ITEMS)
