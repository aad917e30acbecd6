"""The API's commands. Each is safe to repeat, except rating and starting a spot check."""

from typing import Annotated, Any, Literal

from fastapi import Body
from pydantic import BaseModel, ConfigDict, JsonValue

from crowdpilot.control import asking
from crowdpilot.control.rewarding import Receipt
from crowdpilot.control.spot_checks import SpotCheck
from crowdpilot.reports.status import Status
from crowdpilot.web.bells import listening
from crowdpilot.web.dashboard.desk import Key, Named, TheDesk, api_router

router = api_router("Steering")


class _Body(BaseModel):
    # With a length, pydantic also refuses half a surrogate pair, which could not be stored.
    model_config = ConfigDict(extra="forbid", str_max_length=1_000_000)


class QuestionOfItem(_Body):
    item: Key
    #: As in answers.csv. Needed only if items have several.
    question: Key | None = None


class GoldAnswer(QuestionOfItem):
    answer: JsonValue


class Exclusion(_Body):
    worker: Key
    excluded: bool = True
    discard_responses: bool = False


class Rating(_Body):
    """Marks from 1 to 5."""

    worker: Key
    attitude: int
    fit: int
    cost: int
    time: int
    rater: str = "requester"


class Bonus(_Body):
    amount: str
    reason: str
    #: Null means everyone who has handed in a page.
    workers: list[Key] | None


class Message(_Body):
    text: str
    workers: list[Key] | None


class Sample(_Body):
    size: int = 30


class Judgement(_Body):
    key: Key
    answer: JsonValue


@router.put("/{name}/state")
async def set_state(
    campaign: Named,
    desk: TheDesk,
    state: Annotated[Literal["running", "paused", "cancelled"], Body(embed=True)],
) -> Status:
    """Resume, pause, or end it for good."""
    steps = {"running": campaign.resume, "paused": campaign.pause, "cancelled": campaign.cancel}
    await desk.quick(steps[state])
    return await desk.quick(campaign.status)


@router.patch("/{name}/limits")
async def set_limits(
    campaign: Named,
    desk: TheDesk,
    limits: Annotated[dict[str, Any], Body(examples=[{"budget": "200.00", "responses": None}])],
) -> Status:
    """Takes the keys of `[limits]`. Null lifts one."""
    await desk.quick(campaign.set_limits, **limits)
    return await desk.quick(campaign.status)


@router.post("/{name}/items")
async def add_items(
    campaign: Named,
    desk: TheDesk,
    items: Annotated[list[dict[str, Any]], Body(examples=[[{"id": "r901", "text": "Superb."}]])],
) -> list[str]:
    """Returns their ids. An item with no `id` gets one from its cells."""
    return await desk.quick(campaign.add_items, items)


@router.post("/{name}/ask")
async def ask(
    campaign: Named,
    desk: TheDesk,
    item: Annotated[dict[str, Any], Body(examples=[{"text": "Superb."}])],
    within: str = "30s",
) -> asking.Reply:
    """Add an item and wait for its answer, or for the best belief when `within` has passed."""
    inquiry = await desk.urgent(campaign.inquire, item, within)
    with listening(desk.workspace.engine.bell, inquiry.topic) as next_note:
        while not await desk.replies(inquiry.is_over):
            await next_note(min(inquiry.seconds_left, asking.RECHECK_SECONDS))
    return await desk.replies(inquiry.reply)


@router.post("/{name}/bonuses")
async def bonus(campaign: Named, desk: TheDesk, given: Bonus) -> Receipt:
    """Pay each worker once for this reason."""
    return await desk.quick(campaign.bonus, given.amount, given.reason, given.workers)


@router.post("/{name}/messages")
async def message(campaign: Named, desk: TheDesk, given: Message) -> Receipt:
    """Send each worker this text once, through their market."""
    return await desk.quick(campaign.message, given.text, given.workers)


@router.put("/{name}/gold", status_code=204)
async def set_answer(campaign: Named, desk: TheDesk, gold: GoldAnswer) -> None:
    """Set an answer, which the model then learns from. Null hands it back to the crowd."""
    await desk.quick(campaign.set_answer, gold.item, gold.answer, gold.question)


@router.post("/{name}/reopen", status_code=204)
async def reopen(campaign: Named, desk: TheDesk, which: QuestionOfItem) -> None:
    """Forget a question's flags and skips, so that it can be asked again."""
    await desk.quick(campaign.reopen, which.item, which.question)


@router.put("/{name}/exclusions", status_code=204)
async def set_exclusion(campaign: Named, desk: TheDesk, given: Exclusion) -> None:
    """Give a worker no more work, or let them back in. What they did is paid either way."""
    if given.excluded:
        await desk.quick(campaign.exclude, given.worker, discard_responses=given.discard_responses)
    else:
        await desk.quick(campaign.readmit, given.worker)


@router.post("/{name}/ratings", status_code=204)
async def rate(campaign: Named, desk: TheDesk, rating: Rating) -> None:
    """Rate a worker. All of one rater's ratings of them count as one."""
    await desk.quick(campaign.rate, **rating.model_dump())


@router.post("/{name}/invitations")
async def invite(campaign: Named, desk: TheDesk, people: list[str]) -> dict[str, str]:
    """Each person's own link to the work site."""
    return await desk.quick(campaign.invite, people)


@router.post("/{name}/spot-check")
async def start_spot_check(campaign: Named, desk: TheDesk, sample: Sample) -> SpotCheck | None:
    """Draw a new random sample of the crowd's answers, to judge without seeing them."""
    return await desk.reports(campaign.start_spot_check, sample.size)


@router.put("/{name}/spot-check/judgements")
async def judge(campaign: Named, desk: TheDesk, given: Judgement) -> SpotCheck | None:
    """Your answer to a sampled question, which becomes gold. Null if you cannot tell."""
    return await desk.quick(campaign.judge, given.key, given.answer)
