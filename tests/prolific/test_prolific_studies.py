"""Making, watching and ending studies, and the options behind them."""

import math
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from crowdpilot import sdk
from crowdpilot_adapters.prolific import client
from crowdpilot_adapters.prolific.adapter import API, Prolific
from crowdpilot_adapters.prolific.fake import api
from crowdpilot_adapters.prolific.fake.platform import Participant, Platform
from crowdpilot_adapters.prolific.studies import estimated_minutes
from tests.prolific import openapi
from tests.prolific.fakes import TERMS


@pytest.mark.parametrize("fault", ["lose_reply", "delay"])
@pytest.mark.parametrize("ending", ["v1/studies/", "/transition/"])
def test_a_study_is_published_once_whichever_reply_is_lost(scene, fault, ending):
    scene.fail_once(fault, "POST", ending)
    scene.start()
    scene.tick(2)
    scene.fake.deliver_delayed()
    assert [it.status for it in scene.platform.studies.values()].count("ACTIVE") == 1
    scene.campaign.cancel()
    scene.finish()
    assert [it.status for it in scene.platform.studies.values()] == ["COMPLETED"]


def test_filters_pass_through_and_an_exclusion_reaches_a_published_study(scene):
    able = Participant("1" * 24, "Germany", ("German",), 96)
    others = [
        replace(able, id="2" * 24),
        replace(able, id="3" * 24),
        replace(able, country="United States"),
        replace(able, languages=("English",)),
        replace(able, approval_rate=94),
    ]
    age = {"filter_id": "age", "selected_range": {"lower": 18, "upper": 65}}
    blocked = {"filter_id": "custom_blocklist", "selected_values": ["3" * 24]}
    scene.start(
        countries=["germany"],
        languages=["German"],
        approval_rate=95,
        block=["2" * 24],
        filters=[age, blocked],
        description="Is 1 < 2?",
    )
    assert [it for it in (able, *others) if scene.platform.open_to(it)] == [able]
    assert age in scene.study.terms["filters"]
    assert scene.study.terms["description"] == "<p>Is 1 &lt; 2?</p>"
    scene.market.perform([sdk.Exclude("key", able.id, True)])
    assert not scene.platform.open_to(able)


@pytest.mark.parametrize(
    ("options", "account", "reason"),
    [
        ({}, {"fee_rate": 0.5}, "charges 1.12 to pay 0.70, and only 1.08 was allowed for"),
        ({}, {"currency": "GBP"}, "The workspace pays in GBP"),
        ({}, {"balance_cents": 100}, "insufficient funds"),
        ({"countries": ["Germny"]}, {}, "Did you mean 'Germany'?"),
    ],
)
def test_nothing_is_published_on_terms_that_do_not_hold(scene, options, account, reason):
    vars(scene.platform).update(account)
    scene.start(**options)
    status = scene.finish()
    assert (status.state, status.reserved_cents, scene.platform.committed_cents) == ("paused", 0, 0)
    assert reason in status.reason


def test_only_prolifics_own_participant_is_let_in(scene):
    scene.start(items=10)
    submission, gone = (scene.platform.start(scene.newcomer(), scene.study) for _ in "12")
    scene.platform.give_back(gone)
    query, stale = (
        dict(parse_qsl(urlsplit(scene.platform.link(it)).query)) for it in (submission, gone)
    )
    assert scene.market.greet(query).place == submission.id
    wrong = [{**query, name: it} for name in query for it in ("e" * 24, "../users/me")]
    for each in [*wrong, stale, {**query, "PROLIFIC_PID": gone.participant}]:
        with pytest.raises(sdk.InputError):
            scene.market.greet(each)


def test_a_poll_pages_through_new_work_and_never_reads_finished_work(scene, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    scene.start(items=30)
    for _ in range(5):
        scene.platform.complete(scene.platform.start(scene.newcomer(), scene.study), "NOCODE")
    scene.tick(3)
    assert scene.study.counts["APPROVED"] == 5
    before = len(scene.fake.traffic)
    scene.tick()
    assert [it.path.split("/")[3] for it, _ in scene.fake.traffic[before:]] == ["studies"] * 2


def test_a_study_that_was_stopped_by_hand_is_not_replaced_unasked(scene):
    scene.start()
    scene.platform.transition(scene.study, "STOP")
    assert "paused or stopped on Prolific" in scene.tick(3).market_trouble
    assert len(scene.platform.studies) == 1


def test_places_that_have_no_money_behind_them_end_the_study(scene):
    scene.start()
    scene.platform.set_places(study := scene.study, 500)
    scene.tick(3)
    assert study.status == "COMPLETED"


def test_a_late_request_for_places_cannot_reopen_a_study_whose_money_was_freed(scene):
    scene.start()
    study = scene.study
    scene.fail_once("delay", "PATCH", "/")
    scene.market.perform([sdk.Extend("key", study.terms["internal_name"], 2)])
    scene.campaign.cancel()
    assert scene.tick(4).reserved_cents > 0
    scene.fake.deliver_delayed()
    assert (scene.finish().state, study.status, study.places) == ("cancelled", "COMPLETED", 2)


def test_a_quote_covers_the_charge_and_an_estimate_meets_the_minimum():
    adapter, platform = Prolific(), Platform()
    for cents in range(14, 3000):
        assert 0 <= adapter.quote_bonus(cents) - platform.cost(cents) <= 3
        for seconds in None, 1, cents * 4.5:
            minutes = estimated_minutes(sdk.Offer(cents, 1, 1, 1, "", seconds), 800)
            assert 1 <= minutes <= math.floor(cents * 60 / 800)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"endpoint_url": "https://example.org"}, "a fake on this machine"),
        ({"endpoint_url": "http://127.0.0.1:1@example.org"}, "a fake on this machine"),
        ({"reward": "0.13"}, "demands 0.14 USD"),
        ({"allow": ["A1B2"]}, "not a Prolific id"),
        ({"filters": [{"filter_id": "age"}]}, "selected_range"),
        ({}, "pays real money"),
    ],
)
def test_bad_options_are_refused_with_their_cure(local, options, cure):
    with pytest.raises(sdk.InputError, match=cure):
        local.load(market={**TERMS, **options})


def test_the_token_goes_to_prolific_alone_and_into_no_error(monkeypatch):
    sent = []

    def refuse(request):
        sent.append(request.headers["Authorization"])
        return httpx.Response(401)

    session = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(refuse))
    monkeypatch.setattr(client, "_session", lambda _: session)
    for address, token in (API, "s3cret"), ("http://127.0.0.1:1", "s3cret"), (API, "s3cret\n!"):
        monkeypatch.setenv("PROLIFIC_API_TOKEN", token)
        with pytest.raises(client.RefusedError, match="PROLIFIC_API_TOKEN") as error:
            client.Client(address, float).get("/workspaces/")
        assert "s3cret" not in str(error.value)
    assert sent == ["Token s3cret", "Token fake"]


@pytest.mark.skipif(not openapi.FILE.exists(), reason="Prolific's OpenAPI file is not at hand")
def test_the_check_against_the_openapi_file_notices_departures():
    path = f"/api/v1/studies/{'a' * 24}/transition/"
    found = openapi.departures(api.Request("POST", path, {"a": "1"}, {"act": "STOP"}), (200, {}))
    for part in ("'action' is a required", "unknown field act", "allow '1'", "'reward' is a"):
        assert part in " ".join(found)
