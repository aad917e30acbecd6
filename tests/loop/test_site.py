"""The hosted path: `next_page` and `record`, as a work site calls them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.loop.site import WorkSite
from tests.support import runtime_of


class Lobby(sdk.Market):
    def perform(self, intents):
        return {each.key: sdk.Done(getattr(each, "cents", 0)) for each in intents}

    find = perform

    def poll(self, cursor):
        return sdk.News()

    def statement(self):
        raise NotImplementedError


class OpenDoor(sdk.Adapter):
    @property
    def abilities(self):
        return sdk.Abilities(hosted=True, walk_in=True)

    def connect(self, context):
        return Lobby()


class Door:
    def __init__(self, project, votes=1, **limits):
        project.install(door=OpenDoor)
        market = {"adapter": "door", "reward": None, "workers": None}
        self.campaign = project.start(
            market=market, controller={"name": "fixed", "votes": votes}, limits=limits
        )
        self.campaign.step()
        engine = runtime_of(self.campaign).engine
        self.site, self.now = WorkSite(engine, self.campaign.id), engine.wall()

    def visit(self, worker, place="1"):
        return self.site.next_page(sdk.Visit(place=place, worker=worker, arrived_at=self.now))

    def submit(self, worker, page, place="1", count=None, value="yes"):
        answers = {each.key: value for each in page.questions[:count]}
        self.site.record(
            sdk.Submission(place=place, worker=worker, answers=answers, submitted_at=self.now)
        )


def items_on(page):
    return [each.item for each in page.questions]


def test_a_page_holds_only_the_shown_columns(project):
    page = Door(project).visit("a")
    assert page.questions[0].shown == {"text": "Text 0"}
    assert "truth" not in str(asdict(page))


def test_eight_visitors_and_one_question_make_one_lease(project):
    project.items(1)
    door = Door(project)
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(door.visit, "abcdefgh"))
    assert pages.count(sdk.NoPage.NOTHING_LEFT) == 7


def test_a_double_submit_counts_once(project):
    door = Door(project, votes=3)
    page = door.visit("a")
    assert door.visit("a") == page
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: door.submit("a", page), range(4)))
    assert (door.campaign.status().responses, door.visit("a")) == (5, sdk.NoPage.PLACE_USED)
    assert project.export(door.campaign).uncounted == []


def test_a_workers_cap_is_exact_across_tabs(project):
    door = Door(project, votes=3, responses_per_worker=7)
    first, second = door.visit("a", "tab 1"), door.visit("a", "tab 2")
    assert len({*items_on(first), *items_on(second)}) == 7
    assert door.visit("a", "tab 3") == sdk.NoPage.LIMIT_REACHED


def test_questions_left_unanswered_return_to_the_pool(project):
    project.items(5)
    door = Door(project)
    door.submit("a", door.visit("a"), count=2)
    assert items_on(door.visit("b")) == ["i2", "i3", "i4"]


def test_a_lapsed_lease_is_offered_again_and_its_late_answers_are_kept(project):
    project.items(5)
    door = Door(project, responses_per_item=1)
    slow = door.visit("slow")
    door.now += 3601
    door.submit("quick", door.visit("quick"), count=3)
    door.submit("slow", slow)
    files = project.export(door.campaign)
    assert [row["worker"] for row in files.responses] == ["quick"] * 3 + ["slow"] * 2
    assert [row["reason"] for row in files.uncounted] == ["past the item's cap"] * 3
    assert door.campaign.status().pending == 0


def test_nobody_can_answer_what_they_were_not_served(project):
    door = Door(project)
    theirs = door.visit("a")
    with pytest.raises(InputError, match="No page was served"):
        door.submit("b", theirs)
    door.visit("b")
    door.submit("b", theirs)
    assert door.campaign.status().responses == 0


def test_a_value_that_is_no_option_is_kept_apart(project):
    door = Door(project)
    door.submit("a", door.visit("a"), count=1, value="=evil()")
    assert [(row["label"], row["reason"]) for row in project.export(door.campaign).uncounted] == [
        ("'=evil()", "invalid")
    ]


def test_paused_and_ended_read_differently_and_work_in_hand_is_still_taken(project):
    door = Door(project)
    page = door.visit("a")
    door.campaign.pause()
    assert door.visit("b") == sdk.NoPage.PAUSED
    door.campaign.cancel()
    assert door.visit("b") == sdk.NoPage.ENDED
    door.submit("a", page)
    status = door.campaign.step()
    assert (status.state, status.responses) == ("cancelled", 5)
