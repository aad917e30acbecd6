"""Every widget on the work site and the dashboard, with scripts and without."""

import pytest
from selenium.webdriver import ActionChains, Keys

from crowdpilot import sdk
from tests.support import write_csv
from tests.web.people import PHONE
from tests.web.visitors import Site
from tests.web.widgets import ITEMS, QUESTIONS, every_widget, labels

NAMES = [each["name"] for each in QUESTIONS]
UNTOUCHED = {"days-typed": "", "town-typed": " ", "gist-typed": "", "late-typed": ["", ""]}
FILLED = {
    "better": "Left",
    "topics": ["price", "speed"],
    "days-typed": "3",
    "town-typed": "Lisbon",
    "gist-typed": "Soon.\r\nPlease wait.",
    "late": "no",
    "late-typed": ["30", "70"],
}


def site_of(project, **changes):
    return Site(project, **every_widget(project), market={"page_size": 6}, **changes)


def send(worker, fields):
    """As a browser without scripts would. `fields` go by the questions' names."""
    prompts = {each["prompt"]: each["name"] for each in QUESTIONS}
    keys = {
        prompts[each.legend.select_one("[dir]").text]: each.select_one("[name]")["name"]
        for each in worker.page.select(".question")
    }
    for name, key in keys.items():
        stem = key.removesuffix("-typed")
        fields = {it.replace(name, stem): value for it, value in fields.items()}
    return worker.send(fields)


@pytest.mark.parametrize(
    ("controls", "fields"),
    [
        ([("q", "a"), ("q", "b")], {"q": "a|b"}),
        ([("q", "a"), ("q", "")], {"q": ""}),
        ([("q-typed", "half a"), ("q", "")], {"q": ""}),
        ([("q-typed", " \r\n")], {}),
        ([("q-typed", "a|\r\nb")], {"q": "a|\nb"}),
        ([("q-typed", "70"), ("q-typed", "30"), ("q", "a")], {"q": "a|70|30"}),
        ([("q", "a"), ("q-typed", "70"), ("q-typed", "")], {}),
    ],
)
def test_controls_become_an_answer_a_skip_or_nothing(controls, fields):
    assert sdk.join_fields(controls) == fields


def test_without_scripts_empty_fields_return_to_the_pool_and_skips_do_not(local):
    site = site_of(local)
    worker = site.volunteer()
    assert worker.page.select_one("[type=submit], button").has_attr("disabled")
    send(worker, UNTOUCHED | {"topics": ["price", "speed"], "days": "", "late": "no", "stop": "1"})
    assert labels(local, site.campaign) == {"topics": "price|speed", "days": "skip"}
    assert len(worker.send().page.select(".question")) == 4
    send(worker, FILLED)
    assert labels(local, site.campaign)["gist"] == "Soon.\nPlease wait."


@pytest.mark.parametrize(("days", "passes"), [("4", True), ("9", False)])
def test_the_quiz_is_marked_by_each_kinds_own_rule(local, days, passes):
    right = ["left", "speed|price", "3", "LISBON.", "soon, please wait", "no"]
    write_csv(local.folder / "quiz.csv", [ITEMS[0] + NAMES, ITEMS[1] + right])
    worker = site_of(local, site={"quiz": {"file": "quiz.csv", "pass_mark": 1}}).volunteer()
    assert not worker.page.select(".skip")
    send(worker, FILLED | {"days-typed": days})
    assert ("Some answers were wrong" not in worker.text) == passes


def objection(worker):
    return worker.browser.execute_script("return document.activeElement.validationMessage")


def test_a_page_of_every_widget_is_typed_corrected_reloaded_and_reviewed(local, person):
    site = site_of(local)
    worker = person(site.link, height=1500)
    worker.leaves_page_by(lambda: worker.click("Start"))
    left, right = (each.rect for each in worker.all("figure"))
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)

    worker.press("1", "1231", Keys.ENTER, "31", Keys.ENTER)
    assert objection(worker) == "Give a number. At least 0. At most 30."
    worker.press(Keys.BACKSPACE, Keys.ENTER, "s1 jf, and far too long", Keys.ENTER)
    assert objection(worker) == "Up to 20 characters."
    worker.press(Keys.BACKSPACE * 18, Keys.ENTER, "One", Keys.ENTER, "two")
    keys = ActionChains(worker.browser).key_down(Keys.CONTROL).send_keys(Keys.ENTER)
    keys.key_up(Keys.CONTROL).perform()
    worker.press("2", "35")
    worker.leaves_page_by(worker.browser.refresh)
    worker.sees("6 of 6 answered")
    worker.looks_right("widgets-desktop")

    # A bad value holds the page back until it is mended or skipped.
    worker.all("[type=number]")[0].send_keys("e")
    worker.click("Save and stop")
    assert objection(worker).startswith("Give a number.")
    worker.press(Keys.ESCAPE, "f", "Unclear", Keys.ESCAPE)
    screen = {"width": PHONE["width"], "height": 1900, "deviceScaleFactor": 1, "mobile": True}
    worker.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    worker.looks_right("widgets-phone")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    given = labels(local, site.campaign)
    assert "35" in given.pop("late")
    assert given == {
        "better": "left",
        "topics": "speed|100%41 🙂",
        "days": "skip",
        "town": "s1 jf",
        "gist": "One\ntwo",
    }

    site.campaign.step()
    requester = person(site.server.dashboard_link, height=1500)
    requester.click("Flagged")
    requester.click("Answer…")
    requester.press("12.5", Keys.ENTER)
    requester.sees("12.5, set by you")
    requester.click("Doubtful")
    requester.sees("speed, 100%41 🙂")
    requester.looks_right("widgets-cases")
    (case,) = [it for it in requester.all(".case") if "What do they mention?" in it.text]
    case.find_element("css selector", "button").click()
    requester.click("price", within="dialog")
    requester.looks_right("widgets-dialog")
    requester.click("Save", within="dialog")
    requester.click("Start a spot check")
    requester.press(Keys.ENTER)
    requester.sees("Question 1 of 4")
    answers = {each.question: each.answer for each in site.campaign.results().answers}
    assert answers["topics"] == ["price", "speed", "100%41 🙂"]


TEMPLATE = """<p>${left}</p><form>
<label><input type="checkbox" name="topics" value="price">price</label>
<label><input type="checkbox" name="topics" value="speed">speed</label>
<input name="days"></form>"""


def test_a_templates_fields_are_checked_like_the_sites_own(local, person):
    (local.folder / "task.html").write_text(TEMPLATE)
    changes = every_widget(local)
    site = Site(
        local, question=None, questions=changes["questions"][1:3], site={"template": "task.html"}
    )
    worker = person(site.link)
    worker.leaves_page_by(lambda: worker.click("Start"))

    def type_in_frame(keys):
        worker.browser.switch_to.frame(worker.all("iframe")[0])
        worker.until(lambda: worker.all("[name=days]"))[0].send_keys(keys)
        worker.browser.switch_to.default_content()

    type_in_frame("31")
    worker.click("None of these")
    worker.sees("31")
    worker.click("Submit")
    worker.until(lambda: objection(worker) == "Give a number. At least 0. At most 30.")
    worker.looks_right("widgets-template")
    type_in_frame(Keys.BACKSPACE)
    worker.sees("2 of 2 answered")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    assert labels(local, site.campaign) == {"topics": "", "days": "3"}
