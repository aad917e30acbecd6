"""Whole campaigns in Chromium, through the real commands."""

import zipfile

from selenium.webdriver import Keys

from tests.mturk.account import TERMS, Account, sandbox_process
from tests.servers import wait_until
from tests.support import read_csv
from tests.web.people import PHONE
from tests.web.visitors import UNPAID, VOLUNTEERS, Site, draw_shapes, running


def test_volunteers_finish_an_image_campaign_while_the_dashboard_follows(local, person):
    draw_shapes(local.folder / "pictures", 9)
    question = {"prompt": "Which shape is this?", "show": ["file"], "media": {"file": "image"}}
    file = local.write(
        items="pictures",
        instructions="Name the **shape** in each picture.\n\n- A rounded square is a square.",
        question=question | {"options": ["circle", "square"]},
        market=VOLUNTEERS | {"page_size": 3},
        site={"title": "Shapes", "consent": "We keep your answers, and nothing else."},
        controller={"name": "fixed", "votes": 3},
        limits=UNPAID,
    )
    with running("run", file, "--port=0") as run:
        requester = person(run.last_link, height=1100)
        requester.sees("Nobody has come yet")
        assert "token" not in requester.browser.current_url
        typist, tapper = person(run.links[0]), person(run.links[0], **PHONE)
        for each, name in ((typist, "desktop"), (tapper, "phone")):
            each.looks_right(f"welcome-{name}")
            each.click("I have read")
            each.leaves_page_by(lambda each=each: each.click("Start"))

        # A wrong key is corrected, and a reload keeps both the page and the draft.
        typist.press("s", "k")
        type_answers(typist)
        typist.leaves_page_by(typist.browser.refresh)
        typist.sees("3 of 3 answered")
        typist.looks_right("page-desktop")
        typist.press("f", "Is <b>this</b> one cut off?", Keys.ESCAPE)
        typist.leaves_page_by(lambda: typist.press(Keys.ENTER))
        requester.click("Flagged")
        requester.sees("Is <b>this</b> one cut off?")

        requester.click("Pause")
        requester.sees("The requester paused it")
        tap_answers(tapper)
        tapper.sees("This project is paused")
        requester.click("Resume")
        requester.sees("running")
        tapper.leaves_page_by(lambda: tapper.click("Check again"))
        tapper.looks_right("page-phone")
        for _ in range(2):
            tap_answers(tapper)
            type_answers(typist)
            typist.leaves_page_by(lambda: typist.press(Keys.ENTER))
        for each, name in ((typist, "desktop"), (tapper, "phone")):
            each.sees("nothing left for you")
            each.sees("Questions done: 9")
            each.looks_right(f"finish-{name}")
        requester.sees("2.0 responses each")
        requester.looks_right("flagged-desktop")

        requester.click("Start a spot check")
        requester.until(lambda: requester.all("dialog input"))[0].clear()
        requester.all("dialog input")[0].send_keys("2", Keys.ENTER)
        for number in (1, 2):
            requester.sees(f"Question {number} of 2")
            requester.click(requester.shapes(".spot img")[0], within=".spot")
        requester.sees("2 of 2 were right")
        requester.click("Doubtful")
        requester.click("Why?")
        requester.sees("Belief:")
        requester.looks_right("doubtful-desktop")
        requester.browser.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(local.folder)}
        )
        requester.click("Download")
        wait_until((local.folder / "test.zip").exists)
        assert "comments.csv" in zipfile.ZipFile(local.folder / "test.zip").namelist()

        tapper.browser.get(run.last_link)
        tapper.sees("Seconds a question")
        tapper.looks_right("dashboard-phone")
        tapper.click("API")
        tapper.sees("/api/campaigns/{name}/items")

        typist.browser.delete_all_cookies()
        typist.browser.get(run.links[0])
        typist.click("I have read")
        typist.leaves_page_by(lambda: typist.click("Start"))
        while typist.all(".question"):
            type_answers(typist)
            typist.leaves_page_by(lambda: typist.press(Keys.ENTER))
        requester.until(lambda: requester.all(".pill.done"))
        assert run.wait(30) == 0
    answers = read_csv(local.folder / "out/answers.csv")
    assert [row["answer"] for row in answers] == ["circle"] * 5 + ["square"] * 4
    assert sorted(row["gold"] + row["responses"] for row in answers) == ["03"] * 7 + ["12"] * 2


def type_answers(worker):
    worker.press(*("1" if shape == "circle" else "2" for shape in worker.shapes()))


def tap_answers(worker):
    for position, shape in enumerate(worker.shapes(), 1):
        worker.click(shape, within=f"section:nth-of-type({position})")
    worker.leaves_page_by(lambda: worker.click("Submit"))


TEMPLATE = """
<script src="https://assets.crowd.aws/crowd-html-elements.js"></script>
<crowd-form>
  <crowd-classifier name="mood" categories="['yes', 'no']" header="Is it so?">
    <classification-target>${text}</classification-target>
  </crowd-classifier>
  <p id="reach"></p>
</crowd-form>
<script>
  const attempts = [() => parent.document.title, () => document.cookie, () => sessionStorage.token];
  const failed = attempts.filter((attempt) => { try { attempt(); } catch { return true; } });
  fetch("DASHBOARD/api/campaigns").catch(() => {
    document.getElementById("reach").textContent = `${failed.length + 1} refused`;
  });
</script>
"""


def test_an_mturk_template_is_answered_and_can_reach_nothing(local, person):
    texts = ["<img src=x onerror=alert(1)> & so", "Second", "Third"]
    local.items([["text"], *([text] for text in texts)])
    (local.folder / "task.html").write_text(TEMPLATE)
    site = Site(local, site={"template": "task.html"})
    dashboard = site.server.dashboard_link.partition("/#")[0]
    (local.folder / "task.html").write_text(TEMPLATE.replace("DASHBOARD", dashboard))
    local.load()

    worker = person(site.link)
    worker.leaves_page_by(lambda: worker.click("Start"))
    for position, label in enumerate(["no", "yes"]):
        worker.browser.switch_to.frame(worker.all("iframe")[position])
        worker.sees(texts[position])
        worker.sees("4 refused")
        worker.click(label)
        worker.browser.switch_to.default_content()
    worker.sees("2 of 2 answered")
    worker.browser.get_log("browser")
    worker.looks_right("template-desktop")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    worker.click("Skip")
    worker.leaves_page_by(lambda: worker.click("Submit"))
    files = site.export()
    assert [(row["item"], row["label"]) for row in files.responses] == [("1", "no"), ("2", "yes")]
    assert [row["reason"] for row in files.uncounted] == ["skip"]


def test_an_external_hit_is_previewed_returned_retaken_and_paid_once(local, person):
    local.items(2)
    with sandbox_process() as url:
        file = local.write(
            question={"options": ["👍 100%41", "no"]},
            market=TERMS | {"endpoint_url": url, "external": True},
            controller={"name": "fixed", "votes": 1},
            limits={"budget": "0.24"},
        )
        with running("run", file, "--port=0") as run:
            account = Account(url)
            (hit,) = wait_until(account.hits)
            page = f"{url}/worker/hits/{hit['HITId']}?workerId="
            worker = person(page + "AQUITTER")
            worker.browser.switch_to.frame(0)
            worker.sees("This is a preview")
            for name in ("AQUITTER", "AFINISHER"):
                worker.browser.get(page + name)
                worker.leaves_page_by(lambda: worker.click("Accept"))
                worker.browser.switch_to.frame(0)
                worker.click("Start")
                worker.sees("Text 1")
                if name == "AQUITTER":
                    worker.browser.switch_to.default_content()
                    worker.leaves_page_by(lambda: worker.click("Return"))
            worker.click("👍")
            worker.press("jf", "Blurred 😕", Keys.ESCAPE, Keys.ENTER)
            assert run.wait(60) == 0
            account.check_against(local.workspace().campaign("test").status())
    (response,) = read_csv(local.folder / "out/responses.csv")
    assert (response["worker"], response["label"]) == ("AFINISHER", "👍 100%41")
    (comment,) = read_csv(local.folder / "out/comments.csv")
    assert (comment["item"], comment["flagged"], comment["comment"]) == ("i1", "1", "Blurred 😕")
    workers = {row["worker"]: row for row in read_csv(local.folder / "out/workers.csv")}
    assert (workers["AQUITTER"]["paid_cents"], workers["AFINISHER"]["paid_cents"]) == ("0", "20")
