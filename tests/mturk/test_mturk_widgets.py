"""Every widget in a HIT, whether MTurk holds the page or frames the work site."""

import pytest
from selenium.webdriver import Keys

from crowdpilot import Server
from tests.mturk.account import TERMS, Account, sandbox_process
from tests.mturk.test_mturk_campaigns import ONE_VOTE, World
from tests.servers import wait_until
from tests.web.widgets import QUESTIONS, every_widget, labels

TYPED = "🙂 100%41 |+ é"


def test_the_sandboxs_crowd_gives_a_valid_response_to_every_widget(local, mturk_sandbox):
    world = World(local, mturk_sandbox)
    status = world.run(**every_widget(local), controller={"name": "fixed", "votes": 4})
    files = local.export(world.campaign)
    assert (len(files.responses), files.uncounted) == (4 * len(QUESTIONS), [])
    assert all(hit["Question"].isascii() for hit in world.account.hits())
    world.account.check_against(status)


@pytest.mark.parametrize("external", [False, True])
def test_what_a_worker_ticks_and_types_comes_back_whole(local, person, external):
    with sandbox_process() as url:
        workspace = local.workspace()
        market = TERMS | {"endpoint_url": url, "external": external, "page_size": 6}
        file = local.write(**every_widget(local), market=market, controller=ONE_VOTE)
        campaign, account = workspace.load(file), Account(url)
        local.enter_context(Server(workspace, port=0))
        campaign.start()
        (hit,) = wait_until(lambda: campaign.step() and account.hits())
        worker = person(f"{url}/worker/hits/{hit['HITId']}?workerId=ATYPIST", height=1500)
        worker.leaves_page_by(lambda: worker.click("Accept"))
        worker.browser.switch_to.frame(0)
        if external:
            worker.click("Start")
        # The sandbox has no icon, which the browser logs.
        worker.browser.get_log("browser")
        fill_in(worker)
        worker.looks_right(f"widgets-hit-{'external' if external else 'posted'}")
        worker.click("Submit")
        (assignment,) = wait_until(account.assignments)
        # The sandbox would write a character beyond ASCII as a reference.
        assert "&#" not in assignment["Answer"]
        given = wait_until(lambda: campaign.step() and labels(local, campaign))
    assert "35" in given.pop("late")
    assert given == {
        "better": "right",
        "topics": "price|100%41 🙂",
        "days": "3",
        "town": TYPED,
        "gist": "skip",
    }


def fill_in(worker):
    for label in ("Right", "None of these", "price", "100%", "no"):
        worker.click(label)
    days, town, gist, yes, no = worker.all("[name$=-typed]")
    days.send_keys("31", Keys.ENTER)
    # The driver cannot type an emoji.
    worker.browser.execute_script("arguments[0].value = arguments[1]", town, TYPED)
    gist.send_keys("Half a")
    gist.find_element("xpath", "..//input[@value='']").click()
    yes.send_keys("35")
    no.clear()
    no.send_keys("65")
    worker.click("Submit")
    assert days.get_property("validationMessage")
    days.send_keys(Keys.END, Keys.BACKSPACE)
