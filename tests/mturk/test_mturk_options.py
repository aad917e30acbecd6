"""What is settled before any call: modes, limits, fees, pages and exported batches."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

import crowdpilot
from crowdpilot import InputError, sdk
from crowdpilot_adapters.mturk import fees, pages
from crowdpilot_adapters.mturk.adapter import PRODUCTION, SANDBOX, MTurk
from tests.mturk.account import TERMS, Account
from tests.servers import free_port
from tests.support import cli, read_csv, write_csv

LIVE = {**TERMS, "sandbox": False}


@pytest.mark.parametrize(
    ("options", "environment", "address", "live"),
    [
        ({}, None, SANDBOX, False),
        ({"sandbox": False}, None, PRODUCTION, True),
        ({}, PRODUCTION, PRODUCTION, True),
        ({"endpoint_url": "http://[::1]:5055/"}, PRODUCTION, "http://[::1]:5055", False),
        ({"endpoint_url": "http://localhost:1"}, None, "http://localhost:1", False),
        ({"endpoint_url": "http://127.0.0.1.example"}, None, "http://127.0.0.1.example", True),
        ({"endpoint_url": SANDBOX + ".example"}, None, SANDBOX + ".example", True),
    ],
)
def test_only_loopback_and_the_aws_sandbox_are_not_live(
    monkeypatch, options, environment, address, live
):
    monkeypatch.setenv("AWS_ENDPOINT_URL_MTURK", environment or "")
    assert MTurk(**options).venue == sdk.Venue(address, live)


def test_a_live_market_needs_its_budget_confirmed_and_again_when_the_file_raises_it(
    local, mturk_sandbox
):
    campaign = local.load(live=True, market=LIVE, limits={"budget": "0.48"})
    with pytest.raises(InputError, match="not confirmed"):
        campaign.start()
    with pytest.raises(InputError, match=r"The budget is 0\.48, not 48"):
        campaign.confirm_budget("48")
    assert not mturk_sandbox.calls
    campaign.confirm_budget("0.48")
    campaign.start()
    campaign.step()
    assert len(Account().hits()) == 2

    with pytest.raises(InputError, match="Add --live"):
        local.load(limits={"budget": "9.00"})
    assert campaign.status().budget_cents == 48
    local.load(live=True)
    assert (campaign.step().state, len(Account().hits())) == ("paused", 2)
    with pytest.raises(InputError, match="not confirmed"):
        campaign.resume()


def test_the_command_refuses_a_live_market_before_connecting(local, monkeypatch):
    # Should the guard fail, the call must still not leave this machine.
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    file = local.write(market=LIVE)
    assert "Add --live" in cli("run", file, expect=2).stderr
    assert not (local.folder / ".crowdpilot").exists()
    assert "--confirm-budget 20.00" in cli("run", file, "--live", expect=2).stderr
    assert "not 2.00" in cli("run", file, "--live", "--confirm-budget", "2.00", expect=2).stderr
    assert "not confirmed" in cli("resume", "test", expect=2).stderr
    assert (
        "no real money"
        in cli("run", local.write(name="safe", market={"sandbox": True}), "--live", expect=2).stderr
    )


def test_a_campaign_stays_on_the_market_that_it_started_on(local, monkeypatch):
    local.load(live=True, market=LIVE)
    with pytest.raises(InputError, match=re.escape(f"runs on {PRODUCTION}")):
        local.load(market={"sandbox": True})
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    with pytest.raises(InputError, match=r"now lead to http://127\.0\.0\.1:1"):
        local.load(market={"sandbox": False})


@pytest.mark.parametrize(
    ("market", "message"),
    [
        ({"title": "x" * 129}, "at most 128"),
        ({"title": "Fun 🎉"}, "cannot store emoji"),
        ({"keywords": "x" * 1001}, "at most 1000"),
        ({"lifetime": "10s"}, "lifetime: MTurk allows"),
        ({"auto_approval": "31d"}, "auto_approval"),
        ({"locales": ["usa"]}, "locales.0"),
        (
            {"requirements": [{"qualification": "A", "comparator": "EqualTo"}]},
            "cannot take 0 values",
        ),
        ({"requirements": [{"qualification": "A"}] * 9}, "room for 8"),
    ],
)
def test_limits_that_boto3_does_not_check_are_checked_first(local, market, message):
    with pytest.raises(InputError, match=message):
        local.load(market={**TERMS, **market})


def test_a_page_too_long_for_mturk_is_refused_by_its_item(local):
    local.items([["id", "text"], ["short", "a"], ["long", "😀" * 7500]])
    with pytest.raises(InputError, match="such as 'long'"):
        local.load(market=TERMS)


@pytest.mark.parametrize(
    ("reward", "assignments", "cost"),
    [(0, 1, 1), (1, 1, 2), (12, 9, 14), (13, 9, 16), (20, 10, 28)],
)
def test_fees(reward, assignments, cost):
    assert fees.assignment_cost(reward, assignments, []) == cost


printable = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1)


@given(printable | st.sampled_from(["]]>", "</script><script>", "{questions}", "${x}"]))
def test_any_text_stays_text_in_a_well_formed_ascii_question(text):
    question = sdk.PageQuestion(
        "q1", "1", "answer", {"text": text}, sdk.Form("choice", text, (text, "other"))
    )
    document = pages.html_question(sdk.Page("", text, (question,)))
    page = BeautifulSoup(ElementTree.fromstring(document).findtext("{*}HTMLContent"), "html.parser")
    assert document.isascii()
    assert (page.legend.text.strip(), page.fieldset.p.text.strip()) == (text.strip(), text.strip())
    assert len(page("script")) == 1
    assert pages.read_answers(answer_xml({"q1": page.fieldset.input["value"]})) == {"q1": text}


def answer_xml(fields):
    root = ElementTree.Element(
        "QuestionFormAnswers", xmlns="http://example/QuestionFormAnswers.xsd"
    )
    for name, value in fields.items():
        answer = ElementTree.SubElement(root, "Answer")
        ElementTree.SubElement(answer, "QuestionIdentifier").text = name
        ElementTree.SubElement(answer, "FreeText").text = value
    return ElementTree.tostring(root, encoding="unicode")


def test_answers_are_read_from_xml_and_from_crowd_form_json():
    packed = json.dumps(
        [{"a": "yes", "b": {"yes": False, "no": True}, "c": {"label": "x"}, "d": {"yes": False}}]
    )
    assert pages.read_answers(answer_xml({"taskAnswers": packed})) == {
        "a": "yes",
        "b": "no",
        "c.label": "x",
        "d": "",
    }
    assert pages.read_answers(answer_xml({"a": ""})) == {"a": ""}
    assert pages.read_answers("") == {}


def test_aggregate_reads_batch_results_and_leaves_out_rejected_work(tmp_path):
    header = [
        "HITId",
        "WorkerId",
        "AssignmentStatus",
        "Input.id",
        "Answer.mood",
        "Answer.comment",
        "Approve",
        "Reject",
    ]
    votes = [("A1", "Approved", "glad"), ("A2", "Rejected", "sad"), ("A3", "Rejected", "sad")]
    batch = write_csv(
        tmp_path / "batch.csv",
        [header, *(["H1", worker, state, "row-7", mood, ""] for worker, state, mood in votes)],
    )
    assert "Choose from 'mood', 'comment'" in cli("aggregate", batch, expect=2).stderr
    cli("aggregate", batch, "--answer", "mood")
    assert [
        (r["item"], r["answer"], r["responses"]) for r in read_csv(tmp_path / "out/answers.csv")
    ] == [("row-7", "glad", "1")]


def test_aggregate_reads_real_exports(recordings):
    folder = Path(recordings).parent / "mturk-results"
    plain = crowdpilot.aggregate(folder / "classifier.csv", method="majority").answers
    rows = read_csv(folder / "classifier.csv")
    assert (len(plain), sum(each.responses for each in plain)) == (90, 180)
    assert all(
        each.answer in {row["Answer.emotion.label"] for row in rows if row["HITId"] == each.item}
        for each in plain
    )
    packed = crowdpilot.aggregate(
        folder / "task_answers_json.csv", answer="topic-segment-2"
    ).answers
    assert (len(packed), sum(each.responses for each in packed)) == (20, 100)


def test_a_radio_group_exported_as_a_column_per_option_is_one_field(tmp_path):
    header = ["HITId", "WorkerId", "AssignmentStatus", "Answer.mood.glad", "Answer.mood.sad"]
    batch = write_csv(tmp_path / "batch.csv", [header, ["H1", "A1", "Approved", "false", "TRUE"]])
    assert crowdpilot.aggregate(batch).answers[0].answer == "sad"
