"""`crowdpilot run` against the sandbox process: under kills and faults, and from a browser."""

import subprocess
import time
from random import Random

from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from tests.mturk.account import TERMS, Account, sandbox_process
from tests.servers import wait_until
from tests.support import cli, command, read_csv


def test_a_campaign_ends_exactly_through_kills_throttling_and_dropped_replies(local):
    rng = Random(0)
    with sandbox_process("--crowd", 50, "--throttle", 0.15, "--drop", 0.15) as url:
        local.items(120)
        campaign = local.load(
            market={**TERMS, "endpoint_url": url, "page_size": 10}, limits={"budget": "9.00"}
        )
        kills, progress = 0, None
        while campaign.status().state != "done":
            with subprocess.Popen(command("run", local.file), stdout=subprocess.DEVNULL) as run:
                wait_until(
                    lambda before=progress: money_of(campaign) != before or run.poll() is not None
                )
                time.sleep(rng.uniform(0, 0.6))
                kills += run.poll() is None
                run.kill()
            progress = money_of(campaign)
            assert kills < 150
        cli("run", local.file)

        account, status = Account(url), campaign.status()
        assert kills >= 5
        assert len(account.hits()) > 12
        assert status.responses == 10 * len(account.assignments()) > 300
        account.check_against(status)
        wait_until(lambda: subprocess.run(command("audit", "test"), check=False).returncode == 0)


def money_of(campaign):
    status = campaign.status()
    return status.state, status.spent_cents, status.reserved_cents


def test_a_hit_completed_in_a_browser_reaches_the_export(local, browser):
    texts = ["A family 👩‍👧 <b>not bold</b> ]]>", "Größe", "Unreadable"]
    options = ["👍 yes", "no & never"]
    local.items([["text"], *([text] for text in texts)])
    with sandbox_process() as url:
        file = local.write(
            instructions="Read each text.",
            question={"options": options},
            market={**TERMS, "endpoint_url": url},
            controller={"name": "fixed", "votes": 1},
            limits={"budget": "0.24"},
        )
        with subprocess.Popen(command("run", file), stdout=subprocess.DEVNULL) as run:
            try:
                (hit,) = wait_until(Account(url).hits)
                browser.get(f"{url}/worker/hits/{hit['HITId']}?workerId=AREADER")
                browser.switch_to.frame(0)
                assert not browser.find_element(By.TAG_NAME, "button").is_enabled()
                browser.switch_to.default_content()
                browser.find_element(By.XPATH, "//button[.='Accept']").click()

                WebDriverWait(browser, 10).until(lambda it: "NOT_AVAILABLE" not in it.page_source)
                browser.switch_to.frame(browser.find_element(By.TAG_NAME, "iframe"))
                questions = browser.find_elements(By.TAG_NAME, "fieldset")
                assert [each.find_element(By.TAG_NAME, "p").text for each in questions] == texts
                for position, question in enumerate(questions):
                    question.find_elements(By.TAG_NAME, "label")[position].click()
                browser.find_element(By.XPATH, "//button[.='Submit']").click()
                assert run.wait(timeout=60) == 0
            finally:
                run.kill()
    assert [row["answer"] for row in read_csv(local.folder / "out/answers.csv")] == [*options, ""]
    assert {row["worker"] for row in read_csv(local.folder / "out/responses.csv")} == {"AREADER"}
