import json
from collections import Counter

from crowdpilot_adapters.mturk.sandbox.crowd import Crowd, true_value
from crowdpilot_adapters.mturk.sandbox.marketplace import Marketplace
from crowdpilot_adapters.mturk.sandbox.requirements import LOCALE
from tests.sandbox.requester import answers, everything, external_question, html_question, post

CONTROLS = """
<input type="hidden" name="assignmentId" value=""><input type="hidden" name="key" value="é&amp;">
<input type="radio" name="pet" value="cat"><input type="radio" name="pet" value="dog">
<input type="radio" name="pet" value="" checked>
<input type="checkbox" name="tags" value="x"><input type="checkbox" name="tags" value="y">
<select name="size"><option value="">Choose</option><option>S</option><option value="L">Big</option>
</select><input name="word"><textarea name="essay"></textarea>
<input type="number" name="age" min="18" max="19"><input name="off" disabled><input type="submit">
"""


def finish(crowd, arrivals):
    crowd.step(arrivals)
    crowd.step(0)


def test_every_kind_of_control_is_filled_in(market, mturk):
    hit = post(mturk, MaxAssignments=30, Question=html_question(f"<form>{CONTROLS}</form>"))
    finish(Crowd(market), 500)
    forms = answers(mturk, hit)
    seen = {name: {form.get(name) for form in forms} for name in set().union(*forms)}
    assert set(seen) == {"key", "pet", "tags", "size", "word", "essay", "age"}
    assert (seen["key"], seen["pet"]) == ({"é&"}, {"cat", "dog"})
    assert (seen["size"], seen["age"]) == ({"S", "L"}, {"18", "19"})
    assert seen["tags"] <= {None, "x", "y", "x|y"}
    assert all(seen["word"] | seen["essay"])


def test_a_crowd_form_is_one_json_field(market, mturk):
    html = f'<crowd-form>{CONTROLS}<crowd-input name="note"></crowd-input></crowd-form>'
    hit = post(mturk, MaxAssignments=3, Question=html_question(html))
    finish(Crowd(market), 20)
    form = answers(mturk, hit)[0]
    (filled,) = json.loads(form.pop("taskAnswers"))
    assert (form, filled["key"]) == ({}, "é&")
    assert filled["pet"]["cat"] != filled["pet"]["dog"]
    assert filled["note"]


def test_activity_is_zipf_and_accuracy_is_as_stated(market, mturk):
    names = [f"q{number}" for number in range(10)]
    radios = "".join(f'<input type=radio name={it} value="{v}">' for it in names for v in "ab")
    question = html_question(f"<form>{radios}</form>")
    hits = [post(mturk, MaxAssignments=9, Question=question) for _ in range(200)]
    crowd = Crowd(market)
    finish(crowd, 600)
    done = [
        each["WorkerId"]
        for hit in hits
        for each in everything(mturk, "list_assignments_for_hit", "Assignments", HITId=hit)
    ]
    assert 560 < len(done) < 600, "a few are returned"
    assert 0.17 < Counter(done)[crowd.workers[0].id] / len(done) < 0.27
    forms = [form for hit in hits for form in answers(mturk, hit)]
    right = [form[name] == true_value(name, ["b", "", "a"]) for form in forms for name in names]
    assert 0.75 < sum(right) / len(right) < 0.89
    skills = [each.accuracy or 0.5 for each in Crowd(Marketplace(), 2000).workers]
    assert 0.81 < sum(skills) / len(skills) < 0.83


def test_work_is_in_flight_between_steps_and_can_be_overtaken_by_the_clock(market, mturk):
    hit, crowd = post(mturk), Crowd(market)
    assert crowd.step(5) == 1
    assert mturk.get_hit(HITId=hit)["HIT"]["NumberOfAssignmentsPending"] == 1
    market.advance(601)
    crowd.step(0)
    assert answers(mturk, hit) == []


def test_workers_leave_what_they_cannot_do(market, mturk):
    nowhere = {"Comparator": "EqualTo", "LocaleValues": [{"Country": "AQ"}]}
    post(mturk, QualificationRequirements=[{"QualificationTypeId": LOCALE, **nowhere}])
    post(mturk, Question=external_question("https://example.invalid/"))
    assert Crowd(market).step(100) == 0


def test_a_page_with_no_readable_form_gets_an_empty_answer(market, mturk):
    hits = [post(mturk, Question=html_question(html)) for html in ("<p>Hello", "<![what[ <form>")]
    finish(Crowd(market), 5)
    assert [answers(mturk, hit) for hit in hits] == [[{}], [{}]]


def test_a_seed_replays(market, mturk):
    def run(seed):
        hit = post(mturk, MaxAssignments=30)
        finish(Crowd(market, seed=seed), 100)
        market.advance(3601)
        return answers(mturk, hit)

    assert run(1) == run(1) != run(2)
