import re

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.host import Host
from crowdpilot.sdk.values import parse_money
from crowdpilot_plugins.controllers.fixed import Fixed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"controller": {"name": "fixd"}},
            "[controller]: no controller plugin is called 'fixd'. Did you mean 'fixed'?",
        ),
        (
            {"controller": {"name": "fixed", "vots": 3}},
            "unknown option 'vots'. Did you mean 'votes'?",
        ),
        ({"controller": {"nme": "fixed"}}, "Did you mean 'name'?"),
        ({"controller": {"name": "j-of-k", "j": 4}}, "j must not be more than k"),
        ({"aggregator": "dawid_skene"}, "Did you mean 'dawid-skene'?"),
        ({"market": {"adapter": "mok"}}, "Did you mean 'mock'?"),
        ({"market": {"rewrd": "0.10"}}, "[market]: unknown option 'rewrd'. Did you mean 'reward'?"),
        ({"market": {"faults": {"throtle": 0.1}}}, "Did you mean 'throttle'?"),
        ({"market": {"reward": "0.205"}}, "market.reward: '0.205' is not a whole number of cents"),
        ({"market": {"truth": "text"}}, "column 'text' holds right answers"),
        ({"market": {"truth": "id"}}, "Item 'i0', column 'id': 'i0' is not one of the options"),
        ({"question": {"kind": "choise"}}, "Did you mean 'choice'?"),
        ({"question": {"prompt": None, "promt": "?"}}, "Did you mean 'prompt'?"),
        ({"question": {"options": ["yes", "Yes"]}}, "two options are the same"),
        ({"question": {"show": "text"}}, "Input should be a list"),
        ({"question": {"show": ["body"]}}, "items.csv, line 1: no column 'body'"),
        ({"question": None}, "give one [question] table"),
        ({"limits": {"budget": None}}, "a paid market needs a budget"),
        ({"limits": {"budget": "-1"}}, "not an amount of money"),
        ({"limits": {"budget": "1.500"}}, "could mark thousands"),
        ({"limits": {"responses_per_itme": 3}}, "Did you mean 'responses_per_item'?"),
        ({"limits": {"responses": 0}}, "limits.responses is 0"),
        ({"limits": {"deadline": "soon"}}, "'soon' is not a deadline"),
        ({"limit": {}}, "Did you mean 'limits'?"),
        ({"goal": {"accuracy": 95}}, "less than 1"),
        ({"goal": {"accuracy": 0.9, "error_cost": "1"}}, "not both"),
        ({"items": "nowhere.csv"}, "nowhere.csv: cannot be read"),
    ],
)
def test_a_mistake_is_named_before_anything_is_stored(local, changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        local.load(**changes)
    assert not (local.folder / ".crowdpilot").exists()


def test_broken_toml_is_reported_with_its_line(local):
    local.file.write_text('name = "a"\nitems = items.csv\n')
    with pytest.raises(InputError, match=r"campaign.toml: .*line 2"):
        local.workspace().load(local.file)


@pytest.mark.parametrize(
    ("amount", "cents"), [("0.20", 20), (0.29, 29), (150, 15000), (".5", 50), ("1500.10", 150010)]
)
def test_money_is_whole_cents_however_it_is_typed(amount, cents):
    assert parse_money(amount) == cents


def test_a_deadline_may_be_a_toml_time(local):
    text = local.write(limits=None).read_text()
    local.file.write_text(
        text + '[limits]\nbudget = "1.00"\ndeadline = 2031-03-01T18:00:00+01:00\n'
    )
    assert local.workspace().load(local.file).status().deadline == "2031-03-01T17:00:00+00:00"


def test_a_package_is_found_through_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text(
        "from crowdpilot.sdk import Entry, hookimpl\n"
        "@hookimpl\n"
        "def register_controllers():\n"
        "    return [Entry('strange', 'From elsewhere.', 'not_imported_yet:Strange')]\n"
    )
    info = tmp_path / "stranger-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: stranger\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[crowdpilot]\nstranger = stranger\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert {
        "kind": "controller",
        "name": "strange",
        "summary": "From elsewhere.",
    } in Host().catalogue()


def test_a_misspelt_hook_fails_at_start_up():
    class Misspelt:
        @sdk.hookimpl
        def register_controlers(self):
            return []

    with pytest.raises(InputError, match="register_controlers"):
        Host([Misspelt()])


def test_two_plugins_of_one_name_are_refused(local):
    local.install(fixed=Fixed)
    with pytest.raises(InputError, match="several packages offer the controller 'fixed'"):
        local.load(controller="fixed")


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"budget": "0.20"}, "one page costs 0.24"), ({"deadline": "2020-01-01"}, "has passed")],
)
def test_a_campaign_that_could_buy_nothing_is_refused(local, limits, message):
    for attempt in (local.workspace().check, local.workspace().load):
        with pytest.raises(InputError, match=message):
            attempt(local.write(limits=limits))
