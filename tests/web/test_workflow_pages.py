"""A workflow's questions on the work site, and its results in the dashboard."""

import base64
import re
from urllib.parse import urljoin

import pytest
from selenium.webdriver import Keys

from crowdpilot import InputError
from tests.support import write_csv
from tests.web.people import PHONE
from tests.web.sides import CAPTIONS, DRAFT, Sampler, responses, sampler
from tests.web.test_widgets import objection
from tests.web.visitors import Site, Visitor


@pytest.fixture
def site(local):
    return Site(local, **sampler(local))


def skip_to(worker, selector):
    while not worker.page.select(selector):
        worker.send({it["name"]: "" for it in worker.page.select(".skip input")})
    return worker


def test_sides_are_apart_by_question_and_give_nothing_away(site):
    worker = skip_to(site.volunteer(), ".side")
    cards = [[it.text for it in card.select(".side .text")] for card in worker.page("section")]
    assert sorted(map(sorted, cards)) == sorted(sorted([DRAFT, it]) for it in CAPTIONS[1:])
    assert not re.search(r"side \d", worker.text)

    links = [it["src"] for it in skip_to(worker, ".places").page.select(".side img")]
    options = [it["value"] for it in worker.page.select(".side input")]
    files = sorted((site.project.folder / "pictures").rglob("*.png"))
    for link, option in zip(links, options, strict=True):
        served = worker.request("GET", urljoin(worker.link, link))
        assert served.content == files[int(option[-1])].read_bytes()
        signed = base64.urlsafe_b64decode(link.rpartition("/")[2].partition(".")[0] + "==")
        assert "png" not in f"{signed}{worker.reply.text}"


def test_without_scripts_an_order_counts_only_when_every_place_is_chosen(local, site):
    worker = skip_to(site.volunteer(), ".places")
    name = worker.page.select_one("select")["name"]
    worker.send({name: ["side 1", "", "", ""]})
    assert responses(local, site.campaign) == {}
    worker.send({name: ["side 1", "side 3", "side 0", "side 2"]})
    (order,) = responses(local, site.campaign)["order/0"]
    assert re.findall(r"(\d)\.png", order) == ["2", "3", "0", "1"]
    assert "depend on the answers so far" in worker.text


def test_a_preview_has_a_page_of_each_sort_before_any_is_asked(project, monkeypatch):
    monkeypatch.setattr(Sampler, "advance", lambda *_: None)
    site = Site(project, **sampler(project))
    worker = Visitor(site.campaign.preview_link()).start()
    assert "Describe this picture." in worker.text
    assert worker.send().page.select_one(".typed").text == "[draft]"
    assert worker.send().shown == ["[caption]"] * 2
    links = [it["src"] for it in worker.send().page.select(".side img")]
    assert len({worker.request("GET", urljoin(worker.link, it)).content for it in links}) == 4
    assert "Thank you" in worker.send().text


def test_a_template_and_a_quiz_serve_the_files_own_question(local):
    (local.folder / "task.html").write_text('<img src="${file}"><textarea name="said"></textarea>')
    changes = sampler(local)
    write_csv(local.folder / "quiz.csv", [["file", "answer"], ["pictures/circle/000.png", "disc"]])
    site = Site(local, **changes, site={"template": "task.html", "quiz": {"file": "quiz.csv"}})
    worker = site.volunteer()
    assert worker.fetch("iframe").status_code == 200
    worker.answer("Disc.")
    assert (worker.page.iframe, worker.page.select_one(".typed").text) == (None, DRAFT)


@pytest.mark.parametrize("table", [{"template": "task.html"}, {"quiz": {"file": "quiz.csv"}}])
def test_neither_can_show_a_question_that_compares_items(local, monkeypatch, table):
    monkeypatch.setattr(Sampler, "templates", lambda *_: {})
    changes = sampler(local)
    changes["question"] = changes["question"] | {"kind": "ballot", "compare": ["file"]}
    with pytest.raises(InputError, match=f"Remove '{min(table)}' from"):
        Site(local, **changes, site=table)


def test_a_report_is_cut_to_size_and_made_again_only_after_news(site, monkeypatch):
    calls, conclude = [], Sampler.conclude
    monkeypatch.setattr(Sampler, "conclude", lambda *it: calls.append(1) or conclude(*it))
    report = site.api.get("reports", params={"most": 2}).json()["answer"]
    assert (report["headline"], report["answered"]) == ("0 texts are edited.", 0)
    assert {name: (it["total"], len(it["rows"])) for name, it in report["tables"].items()} == {
        "edits": (4, 2)
    }
    (branch,) = report["tree"]["branches"]
    assert (report["tree"]["size"], branch["size"], len(branch["items"])) == (4, 3, 2)
    assert len(site.api.get("reports").json()["answer"]["tables"]["edits"]["rows"]) == 4
    assert len(calls) == 1

    worker = site.volunteer()
    worker.send({worker.page.select_one(".typed")["name"]: "Better."})
    assert site.api.get("reports").json()["answer"]["answers"][0]["answer"] == "Better."
    assert site.api.get("export?table=edits").text.startswith("item,length")
    assert site.api.get("export?table=taxonomy.json").json()["name"] == "all"
    assert site.api.get("export?table=../campaign").status_code == 404


def test_a_campaign_with_no_workflow_has_no_report(local):
    assert Site(local).api.get("reports").json() == {}


def on_both_screens(person, name):
    for label, width in ("phone", PHONE["width"]), ("desktop", 1280):
        screen = {"width": width, "height": 1300, "deviceScaleFactor": 1, "mobile": width < 1280}
        person.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        person.looks_right(f"{name}-{label}")


def test_texts_are_edited_and_sides_chosen_and_ordered_by_keyboard(local, site, person):
    worker = person(site.link, height=1300)
    worker.leaves_page_by(lambda: worker.click("Start"))
    assert [it.get_property("value") for it in worker.all(".typed")] == [DRAFT] * 2
    worker.sees("0 of 2 answered")
    worker.click("Submit")
    assert objection(worker).startswith("Please edit the text")
    worker.press("Look. ")
    on_both_screens(worker, "edit")
    # The text that was left alone goes back to the pool, and a draft does not blank it.
    worker.leaves_page_by(lambda: worker.click("Save and stop"))
    assert responses(local, site.campaign) == {"edit/0": [f"Look. {DRAFT}"]}
    worker.browser.get(site.link)
    worker.leaves_page_by(lambda: worker.click("Carry on"))
    worker.press(Keys.ESCAPE, "1")
    worker.leaves_page_by(lambda: worker.press(Keys.ENTER))

    chosen = worker.all(".side .text")[1].text
    worker.press("2", "f", "Both are <poor>", Keys.ESCAPE)
    on_both_screens(worker, "ballot")
    worker.leaves_page_by(lambda: worker.press(Keys.ENTER))

    options = [it.get_attribute("value") for it in worker.all(".side input")]
    worker.press(Keys.ENTER)
    assert objection(worker) == "Please answer this question."
    worker.press("1", "3", "4", "1", Keys.ENTER)
    assert objection(worker) == "Please give each of them a place."
    worker.leaves_page_by(worker.browser.refresh)
    assert [it.text for it in worker.all(".place")] == ["", "", "Place 1", "Place 2"]
    on_both_screens(worker, "order")
    worker.all(".side img")[1].click()
    worker.press("1")
    worker.leaves_page_by(lambda: worker.press(Keys.ENTER))

    given = responses(local, site.campaign)
    assert (given["edit/0"][1], given["ballot/1"]) == (DRAFT, [chosen])
    files = [("0", "2", "1", "3")[int(options[at][-1])] for at in (2, 3, 1, 0)]
    assert re.findall(r"(\d)\.png", given["order/0"][0]) == files

    site.campaign.step()
    worker.browser.get(site.server.dashboard_link)
    check_dashboard(worker)


def check_dashboard(requester):
    requester.sees("2 texts are edited.")
    requester.sees("Seconds a question")
    text = requester.all("main")[0].text
    assert not re.search("accuracy|Skill|Doubtful|Spot check", text)
    assert "<i>round</i> 3 items" in text
    requester.click("Flagged")
    requester.sees("Both are <poor>")
    assert len(requester.all(".case .sides .text")) == 2
    requester.click("Why?")
    requester.sees("It had 5 tasks.")
    on_both_screens(requester, "report")
    requester.click("Answers")
    requester.sees("Look. A <b>red</b>")
    on_both_screens(requester, "report-answers")
    requester.click("pictures/circle/002.png")
    requester.sees("It had 2 tasks.")
