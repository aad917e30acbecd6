"""What stands between a worker and their first page: consent, and the quiz."""

from collections.abc import Mapping

from crowdpilot import sdk
from crowdpilot.loop import asks, crowd
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import keys
from crowdpilot.store.tables import workers
from crowdpilot.store.view import Change

FAILED_QUIZ = "failed the entry quiz"
#: Starts the ids that the site makes up for those who come by the open link.
ANONYMOUS = "anon-"


def is_uninvited(runtime: Runtime, worker: str) -> bool:
    door = runtime.lineup.outlet_of(worker).adapter.door
    return door is not None and door.admits == "invited" and worker.startswith(ANONYMOUS)


def needs_consent(runtime: Runtime, member: crowd.Member) -> bool:
    """New terms are put to everyone again."""
    return keys.terms_key(runtime.lineup.spec.site.consent) not in ("", member.consent)


def needs_quiz(runtime: Runtime, member: crowd.Member) -> bool:
    return "quiz" in runtime.attachments and not member.passed_quiz and member.excluded is None


def record_consent(change: Change, runtime: Runtime, member: crowd.Member) -> None:
    member.consent = keys.terms_key(runtime.lineup.spec.site.consent)
    row = {"number": member.number, "consent": member.consent, "consented_at": change.now}
    change.update(workers, [row])


def quiz_questions(runtime: Runtime) -> list[sdk.PageQuestion]:
    return [
        asks.page_question(f"quiz{row}x{position}", str(row), name, kind, cells)
        for row, cells in enumerate(runtime.attachments.get("quiz", []))
        for position, (name, kind) in enumerate(runtime.lineup.chain[0].kinds.items())
        if cells[name]
    ]


def mark_quiz(
    change: Change, runtime: Runtime, member: crowd.Member, answers: Mapping[str, str]
) -> None:
    """Use up an attempt. Failing the last one excludes the worker."""
    quiz, questions = runtime.lineup.spec.site.quiz, quiz_questions(runtime)
    if quiz is None:
        return
    right = sum(_is_right(runtime, each, answers.get(each.key, "")) for each in questions)
    member.passed_quiz = right / len(questions) >= quiz.pass_mark
    member.quiz_attempts += 1
    marked = {"quiz_attempts": member.quiz_attempts, "passed_quiz": member.passed_quiz}
    change.update(workers, [{"number": member.number, **marked}])
    if not member.passed_quiz and member.quiz_attempts >= quiz.attempts:
        crowd.exclude(change, runtime, {member.key: FAILED_QUIZ})
        member.excluded = FAILED_QUIZ


def _is_right(runtime: Runtime, question: sdk.PageQuestion, given: str) -> bool:
    cells = runtime.attachments["quiz"][int(question.item)]
    kind = runtime.lineup.chain[0].kinds[question.template]
    try:
        answer = kind.answer_in(kind.parse(given, cells))
        return kind.is_right(answer, kind.parse_answer(cells[question.template], cells))
    except sdk.InvalidResponseError:
        return False
