"""What a worker reads of a HIT before opening it."""

from collections.abc import Mapping

from crowdpilot import sdk
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.mturk.pages import without_emoji

_LONGEST_TITLE, _LONGEST_DESCRIPTION = 128, 2000
_WORK_BY_WIDGET = {
    "ballot": "Compare a few things and choose one.",
    "order": "Put a few things in order.",
    "paragraph": "Write or edit a text.",
}


def describe(
    post: sdk.Post, options: MTurk, templates: Mapping[str, sdk.QuestionKind]
) -> tuple[str, str]:
    """The title and description. `templates` are the campaign file's."""
    questions = post.page.questions if post.page else ()
    prompt, work, is_controllers = next(iter(templates.values())).prompt, "", False
    if len({each.template for each in questions}) == 1:
        form, is_controllers = questions[0].form, questions[0].template not in templates
        prompt, work = form.prompt, _WORK_BY_WIDGET.get(form.widget, "")
    elif post.prompt:
        prompt, is_controllers = (
            post.prompt,
            all(it.prompt != post.prompt for it in templates.values()),
        )
    prompt = " ".join(without_emoji(prompt).split()) or "Answer short questions"
    size = post.offer.page_size
    count = "One question." if size == 1 else f"Up to {size} short questions."
    usual = " ".join(filter(None, [count, work, prompt]))
    return (
        _worded(options.title, ": ", prompt, _LONGEST_TITLE, is_controllers),
        _worded(options.description, " ", usual, _LONGEST_DESCRIPTION, is_controllers),
    )


def _worded(given: str | None, joint: str, usual: str, longest: int, is_controllers: bool) -> str:
    """The requester's words are about their own question, so another sort is named after them."""
    if given and is_controllers:
        suffix = (joint + usual)[: max(longest // 2, longest - len(given))]
        return given[: longest - len(suffix)] + suffix
    return given or usual[:longest]
