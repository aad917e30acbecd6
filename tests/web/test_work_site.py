"""The work site over HTTP: entry, pages, limits and endings."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.campaign.site import Words
from crowdpilot.web.work import reception
from tests.support import finish, write_csv
from tests.web.visitors import Site, Visitor

WORDS = Words()


def test_volunteers_finish_a_campaign(project):
    project.items(4)
    site = Site(project, votes=2)
    for _ in range(2):
        worker = site.volunteer().answer("no").answer("no")
        assert WORDS.saved in worker.text
        assert WORDS.nothing_left in worker.text
    assert finish(site.campaign).state == "done"
    assert WORDS.ended in Visitor(site.link).text
    files = site.export()
    assert [(row["answer"], row["responses"]) for row in files.answers] == [("no", "2")] * 4
    assert all(row["seconds_per_question"] for row in files.workers)
    assert site.campaign.audit().ok


def test_looking_at_the_link_or_a_preview_records_nothing(local):
    site = Site(local)
    Visitor(site.link)
    previewer = Visitor(site.campaign.preview_link()).start()
    assert previewer.shown == ["Text 0", "Text 1"]
    assert WORDS.preview in previewer.answer().text
    status = site.campaign.status()
    assert (status.workers, status.pending, status.responses) == (0, 0, 0)


def test_a_volunteer_comes_back_by_cookie_or_by_their_own_link(local):
    site = Site(local)
    worker = site.volunteer().answer()
    worker.send({worker.keys[0]: "no", "stop": "1"})
    assert site.campaign.status().pending == 0
    elsewhere = Visitor(worker.page.select_one(".own a")["href"])
    for each in (worker.open(), elsewhere):
        assert "Welcome back" in each.text
        assert "Questions done: 3" in each.text
    assert elsewhere.start().shown == ["Text 3", "Text 4"]
    assert "Questions done" not in Visitor(site.link).text


def test_a_visit_needs_no_cookie(local):
    site = Site(local)
    worker = Visitor(site.link)
    worker.cookies.clear()
    assert "Questions done: 4" in worker.start().answer().answer().text


def test_tabs_and_reloads_share_one_page_and_a_double_submit_counts_once(project):
    site = Site(project, votes=3, limits={"responses_per_worker": 3})
    first = site.volunteer()
    tabs = [Visitor(site.link, first.cookies) for _ in range(6)]
    assert {tuple(tab.shown) for tab in tabs} == {("Text 0", "Text 1")}
    with ThreadPoolExecutor(6) as pool:
        assert {tuple(tab.shown) for tab in pool.map(Visitor.answer, tabs)} == {("Text 2",)}
    assert WORDS.limit_reached in first.answer("no").answer().text
    files = site.export()
    assert ([row["label"] for row in files.responses], files.uncounted) == (["yes"] * 3, [])


def test_a_lapsed_page_goes_to_another_and_is_still_taken_late(local):
    local.items(2)
    site = Site(local, market={"time_allowed": "0.3s"})
    slow = site.volunteer()
    time.sleep(0.35)
    site.volunteer().answer("no")
    assert finish(site.campaign).state == "done"
    assert WORDS.saved in slow.answer("yes").text
    assert [row["label"] for row in site.export().responses] == ["no", "no", "yes", "yes"]


def test_each_reason_for_no_work_reads_differently(local, monkeypatch):
    local.items(6)
    site = Site(local, limits={"responses_per_worker": 2})
    capped, excluded, holder = (site.volunteer() for _ in range(3))
    texts = {"limit_reached": capped.answer().text, "wait": (waiter := site.volunteer()).text}
    monkeypatch.setattr(reception, "WAIT_SECONDS", 0)
    texts["nothing_left"] = waiter.send().text
    site.campaign.exclude(site.campaign.workers()[1].worker)
    texts["excluded"] = excluded.answer().text
    site.campaign.pause()
    texts["paused"] = Visitor(site.link).text
    assert not site.campaign.step().busy
    site.campaign.cancel()
    texts["ended"] = holder.answer().text
    for reason, text in texts.items():
        assert [name for name in texts if getattr(WORDS, name) in text] == [reason]
    assert site.campaign.status().responses == 6


def test_only_the_invited_get_in_and_each_counts_once(local):
    site = Site(local, votes=5)
    anonymous = site.volunteer()
    local.load(market={"invitations": True})
    assert site.campaign.link() is None
    assert anonymous.answer("").keys == []
    for stranger in (Visitor(site.link), anonymous.open()):
        assert (stranger.reply.status_code, stranger.keys) == (403, [])
    link = site.campaign.invite(["Ada@Example.org "])["ada@example.org"]
    assert Visitor(link[:-3]).reply.status_code == 400
    Visitor(link).start().answer()
    assert Visitor(link).shown == ["Text 2", "Text 3"]
    assert {row["worker"] for row in site.export().responses} == {"ada@example.org"}


def test_nobody_starts_without_agreeing_to_the_terms_that_they_saw(local):
    site = Site(local, site={"consent": "First terms."})
    early, worker = Visitor(site.link), Visitor(site.link)
    assert worker.send().keys == []
    assert worker.start().keys
    local.load(site={"consent": "Second terms."})
    assert "Second terms." in early.start().text
    assert "Second terms." in worker.open().text
    assert [bool(row["consented_at"]) for row in site.export().workers] == [True, False]


def quiz_site(project, **changes):
    rows = [["Text", "Answer", "note"], ["Sure", "YES", "secret"], ["Never", "no", "secret"]]
    write_csv(project.folder / "quiz.csv", rows)
    return Site(project, site={"quiz": {"file": "quiz.csv", "pass_mark": 1}}, **changes)


def test_a_quiz_lets_in_those_who_pass_within_their_attempts(project):
    site = quiz_site(project)
    learner, guesser = site.volunteer(), site.volunteer()
    assert learner.shown == ["Sure", "Never"]
    assert "secret" not in learner.reply.text
    first_attempt = learner.page
    for _ in range(3):
        assert (
            WORDS.quiz_again in learner.send(dict.fromkeys(learner.keys, "no"), first_attempt).text
        )
    assert learner.send(dict(zip(learner.keys, ["yes", "no"], strict=True))).shown[0] == "Text 0"
    assert WORDS.quiz_failed in guesser.answer().answer().text
    assert WORDS.quiz_failed in guesser.open().text
    assert site.campaign.status().responses == 0


def test_a_question_flagged_by_three_people_is_asked_no_more(project):
    project.items(2)
    site = Site(project, votes=9)
    for comment in ("=cmd()", "Blurred\0", ""):
        worker = site.volunteer()
        bad, good = worker.keys
        page, fields = worker.page, {good: "yes", f"{bad}-flag": "on", f"{bad}-comment": comment}
        worker.send(fields).send(fields, page)
    assert site.volunteer().shown == ["Text 1"]
    (case,) = site.api.get("flagged").json()
    assert (case["answer"]["item"], case["stopped"]) == ("i0", True)
    assert [row["comment"] for row in site.export().comments] == ["'=cmd()", "Blurred", ""]
    site.api.post("reopen", json={"item": "i0"}).raise_for_status()
    site.campaign.step()
    assert "Text 0" in site.volunteer().shown


def test_wording_can_be_translated(local):
    words = {"start": "Los <geht's>", "count": "{count} erledigt {nonsense}"}
    worker = Visitor(Site(local, site={"language": "de", "words": words}).link)
    assert (worker.page.html["lang"], worker.page.button.text) == ("de", "Los <geht's>")
    assert "2 erledigt {nonsense}" in worker.start().answer().text


def test_two_questions_about_one_item_show_it_once(local):
    asked = {"show": ["text"], "options": ["yes", "no"]}
    questions = [asked | {"prompt": "First?"}, asked | {"prompt": "Second?"}]
    worker = Site(local, question=None, questions=questions).volunteer()
    assert (worker.shown, len(worker.keys)) == (["Text 0"], 2)


OUTSIDE = {"adapter": "outside", "worker_parameter": "PID"}


def test_an_outside_worker_gets_a_code_of_their_own_at_the_end(local):
    market = OUTSIDE | {"completion_url": "https://crowd.example/done?cc={code}"}
    site = Site(local, market=market, limits={"responses_per_worker": 3})
    assert site.link.endswith("?PID=WORKER_ID")
    codes = {}
    for name in ("5f3a", "77b0"):
        worker = Visitor(site.link.replace("WORKER_ID", name)).start().answer()
        assert not worker.page.select(".code, [name=stop]")
        codes[name] = worker.answer().page.select_one(".code").text
        assert worker.page.select_one("a.button")["href"].endswith(f"cc={codes[name]}")
        assert Visitor(worker.link).page.select_one(".code").text == codes[name]
    assert {row["worker"]: row["completion_code"] for row in site.export().workers} == codes
    assert len(set(codes.values())) == 2


def test_a_link_that_names_no_outside_worker_gets_no_vote(local):
    site = Site(local, market=OUTSIDE, limits={"responses_per_worker": 3})
    for name in ("WORKER_ID", "", "{{%PROLIFIC_PID%}}", "${id}", "a%00b"):
        visitor = Visitor(site.link.replace("WORKER_ID", name))
        assert (visitor.reply.status_code, visitor.page.form) == (400, None)
        assert WORDS.bad_link in visitor.text
    with pytest.raises(InputError, match="earn the completion code"):
        local.load(limits={"responses_per_worker": None})


def test_a_broken_router_pauses_the_campaign_and_loses_no_answer(local):
    class Fragile(sdk.Router):
        def assign(self, asks, visitors):
            assert not visitors[0].responses
            return sdk.Assignment(pages={visitors[0].worker: asks.questions[:2].tolist()})

    local.install(fragile=Fragile)
    site = Site(local, router="fragile")
    assert WORDS.paused in site.volunteer().answer().text
    assert (site.campaign.status().state, site.campaign.status().responses) == ("paused", 2)


def test_past_the_stated_rates_requests_are_refused(local, monkeypatch):
    monkeypatch.setattr(reception, "NEWCOMERS_PER_ADDRESS_MINUTE", 2)
    monkeypatch.setattr(reception, "FORMS_PER_WORKER_MINUTE", 2)
    site = Site(local)
    first, second, third = (site.volunteer() for _ in range(3))
    assert (third.reply.status_code, site.campaign.status().workers) == (429, 2)
    assert first.answer().answer().reply.status_code == 429
    assert second.answer().keys


def test_an_outside_worker_waits_for_follow_ups_and_gets_no_code_meanwhile(local):
    local.items(2)
    market, limits = OUTSIDE, {"responses_per_worker": 2}
    site = Site(
        local, market=market, limits=limits, controller={"name": "threshold", "votes": None}
    )
    first, second = (Visitor(site.link.replace("WORKER_ID", name)).start() for name in "ab")
    assert WORDS.wait in second.text
    assert not second.page.select(".code")
    first.answer()
    site.campaign.step()
    assert second.send().shown == ["Text 0", "Text 1"]


def test_the_rest_of_a_half_saved_page_is_taken_too(project):
    site = Site(project)
    worker = site.volunteer()
    page, keys = worker.page, worker.keys
    worker.send({keys[0]: "yes", "stop": "1"}).send(dict.fromkeys(keys, "no"), page)
    files = site.export()
    assert ([row["label"] for row in files.responses], files.uncounted) == (["yes", "no"], [])
