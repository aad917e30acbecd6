"""What a participant sees of the fake: the open studies, and the page that takes their code."""

from html import escape

from crowdpilot_adapters.prolific.fake.platform import (
    Participant,
    Platform,
    RequestError,
    Submission,
)

_PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><link rel="icon" href="data:,">'
    "<title>Fake Prolific</title><h1>Fake Prolific</h1>{}</html>"
)


def page(body: str) -> str:
    return _PAGE.format(body)


def studies(platform: Platform, participant: Participant) -> str:
    forms = [
        f'<form method="post" action="/take/{each.id}"><h2>{escape(each.terms["name"])}</h2>'
        f"<p>{each.terms['reward'] / 100:.2f} {platform.currency} for about "
        f"{each.terms['estimated_completion_time']} min.</p><button>Take part</button></form>"
        for each in platform.open_to(participant)
    ]
    return page("".join(forms) or "<p>No study has a place for you. Reload to look again.</p>")


def take(platform: Platform, participant: Participant, study_id: str) -> Submission:
    if study_id not in platform.studies:
        raise RequestError("There is no such study.", 404)
    return platform.start(participant, platform.studies[study_id])


def complete(platform: Platform, submission_id: str, code: str) -> str:
    if not (submission := platform.submissions.get(submission_id)):
        raise RequestError("You have not started a study.")
    platform.complete(submission, code)
    return page(f'<p>Your submission is {submission.status.lower()}.</p><a href="/">Studies</a>')
