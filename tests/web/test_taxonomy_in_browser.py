"""Volunteers build a taxonomy with Cascade, and the dashboard shows it."""

from itertools import cycle, islice

from selenium.webdriver import Keys

from tests.web.test_workflow_pages import on_both_screens
from tests.web.visitors import Site, Visitor

CATEGORIES = {
    "sparrow": ["birds", "animals"],
    "heron": ["birds", "animals"],
    "otter": ["animals"],
    "badger": ["animals"],
    "hammer": ["tools"],
    "chisel": ["tools"],
}
TEXTS_BY_CARD = """
const texts = (card, within) => [...card.querySelectorAll(`${within} .text`)];
return [...document.querySelectorAll("section.card:has(.question)")].map((card) =>
  [".subject", ".side"].map((within) => texts(card, within).map((it) => it.textContent)));
"""


def keys_for_page(worker, *, is_broad):
    is_typed = bool(worker.all(".typed"))
    for (thing, *proposed), sides in worker.browser.execute_script(TEXTS_BY_CARD):
        fitting = CATEGORIES[thing]
        if is_typed:
            yield fitting[-is_broad] + Keys.ENTER
        elif sides:
            yield str(sides.index(fitting[0]) + 1)
        else:
            yield "1" if proposed[0] in fitting else "2"


def test_three_volunteers_suggest_choose_and_check_categories(local, person):
    local.items([["text"], *([it] for it in CATEGORIES)])
    site = Site(
        local,
        question={"kind": "text", "prompt": "Name a category for this.", "options": None},
        market={"page_size": 20},
        controller={"name": "cascade", "suggestions": 2, "ballots": 1, "votes": 1, "rounds": 1},
    )
    links = site.campaign.invite(["ada", "bo", "cy"])
    worker = person(site.link)
    for name in islice(cycle(links), 20):
        if site.campaign.step().state == "done":
            break
        if Visitor(links[name]).start().page.select(".question"):
            worker.browser.get(links[name])
            worker.press(*keys_for_page(worker, is_broad=name == "bo"))
            worker.leaves_page_by(lambda: worker.click("Save and stop", within=".bar"))
    assert site.campaign.status().state == "done"
    assert {it["question"].partition("/")[0] for it in site.export().responses} == {
        "answer",
        "ballot",
        "fit",
    }

    worker.browser.get(site.server.dashboard_link)
    worker.sees(site.campaign.results().reports["answer"].headline)
    names = [it.text for it in worker.all(".tree summary")]
    assert names == ["animals 4 items", "birds 2 items", "tools 2 items"]
    assert "heron" not in worker.all(".tree")[0].text
    worker.click("birds")
    on_both_screens(worker, "taxonomy-dashboard")
    worker.click("heron")
    worker.sees(site.campaign.explain("2")[0].narrative[-1])
    worker.looks_right("story-dashboard")
