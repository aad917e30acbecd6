"""Volunteers work through two stages by one link."""

from tests.web.test_workflow_pages import on_both_screens
from tests.web.visitors import Site

ONE_VOTE = {"name": "fixed", "votes": 1}
STAGES = [
    {
        "name": "alive",
        "controller": ONE_VOTE,
        "question": {"prompt": "Is it alive?", "show": ["text"], "options": ["yes", "no"]},
    },
    {
        "name": "flies",
        "only": {"alive": "yes"},
        "controller": ONE_VOTE,
        "question": {"prompt": "Does it fly?", "show": ["text"], "options": ["yes", "no"]},
    },
]


def test_a_volunteer_is_carried_from_one_stage_into_the_next(local, person):
    local.items([["text"], ["heron"], ["hammer"], ["otter"]])
    site = Site(local, question=None, controller=None, stages=STAGES, market={"page_size": 3})
    worker = person(site.campaign.preview_link())
    worker.leaves_page_by(lambda: worker.click("Start"))
    worker.press("111")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    worker.sees("Does it fly?")

    worker.browser.get(site.link)
    worker.leaves_page_by(lambda: worker.click("Start"))
    worker.press("121")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    worker.sees("Please wait")
    for _ in range(6):
        site.campaign.step()
    worker.sees("Does it fly?")
    worker.press("12")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    site.campaign.step()
    assert [(it["item"], it["answer"]) for it in site.export().answers[3:]] == [
        ("1", "yes"),
        ("3", "no"),
    ]
    worker.browser.get(site.server.dashboard_link)
    worker.sees("flies")
    on_both_screens(worker, "stages-dashboard")
