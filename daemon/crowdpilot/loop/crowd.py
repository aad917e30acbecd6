"""The campaign's workers: enrolling them, keeping them out, and granting bonuses."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk, keys, outbox
from crowdpilot.store.tables import submissions, workers
from crowdpilot.store.view import THIS_CAMPAIGN, Change, View


@dataclass
class Member:
    number: int
    key: str
    counted: int = 0
    seen: int = 0
    skill: float | None = None
    excluded: str | None = None
    discarded: bool = False
    vouched_for: bool = False
    kept_out: bool = False
    consent: str = ""
    quiz_attempts: int = 0
    passed_quiz: bool = False


_ALL = sa.select(*(workers.c[each.name] for each in fields(Member))).where(
    workers.c.campaign_id == THIS_CAMPAIGN
)
_SOME = _ALL.where(bulk.among(workers.c.key))
_LATEST_PLACE = (
    sa.select(submissions.c.place)
    .join(workers, workers.c.number == submissions.c.worker)
    .where(submissions.c.campaign_id == THIS_CAMPAIGN, workers.c.campaign_id == THIS_CAMPAIGN)
    .where(workers.c.key == sa.bindparam("worker"))
    .order_by(submissions.c.submitted_at.desc())
    .limit(1)
)


def find(view: View, worker_keys: Iterable[str]) -> dict[str, Member]:
    return {row.key: Member(*row) for row in view.rows_among(_SOME, worker_keys)}


def enrol(change: Change, worker_keys: Iterable[str]) -> dict[str, Member]:
    """Return these workers, adding those who are new."""
    wanted = sorted(set(worker_keys))
    members = find(change, wanted)
    first = change.campaign.workers
    new = [
        Member(*each) for each in enumerate((key for key in wanted if key not in members), first)
    ]
    if new:
        change.insert(workers, ({"number": each.number, "key": each.key} for each in new))
        change.set_campaign(workers=first + len(new))
    return members | {each.key: each for each in new}


def update_exclusions(
    change: Change, runtime: Runtime, members: Sequence[Member] | None = None
) -> None:
    """Tell the market whom to keep out or let back in, among `members` or everyone."""
    lineup, cap = runtime.lineup, change.campaign.responses_per_worker
    # A posted page cannot be trimmed to its worker, so they need room for all of it.
    needed = {
        name: 1 if it.abilities.hosted else admit.fitted_offer(it.offer, change.campaign).page_size
        for name, it in lineup.outlets.items()
        if not it.abilities.walk_in
    }
    if not needed:
        return
    if members is None:
        members = [Member(*row) for row in change.rows(_ALL)]

    def must_keep_out(member: Member) -> bool:
        room = needed.get(lineup.outlet_of(member.key).name)
        is_full = room and cap and member.seen + room > cap
        return bool(room and (member.excluded is not None or is_full))

    flipped = [member for member in members if must_keep_out(member) != member.kept_out]
    change.update(workers, ({"number": m.number, "kept_out": not m.kept_out} for m in flipped))
    outbox.add(
        change,
        ((sdk.Exclude(keys.random_key(runtime.uuid), m.key, not m.kept_out), 0) for m in flipped),
    )


def store_skills(change: Change, skills: sdk.FloatArray) -> None:
    rows = enumerate(skills.tolist())
    change.update(workers, ({"number": n, "skill": it} for n, it in rows if not math.isnan(it)))


def exclude(change: Change, runtime: Runtime, reasons: Mapping[str, str | None]) -> None:
    """Give these workers no more work or, with no reason, let them back in."""
    members = list(enrol(change, reasons).values())
    for member in members:
        member.excluded = reasons[member.key]
    change.update(workers, ({"number": m.number, "excluded": m.excluded} for m in members))
    update_exclusions(change, runtime, members)


def grant(change: Change, runtime: Runtime, decision: sdk.Decision, state_column: str) -> None:
    """Store what any decision may carry: the plugin's state, exclusions and bonuses."""
    if decision.state is not None:
        change.set_stage(**{state_column: decision.state})
        # State that is not JSON must fail here, where its plugin is blamed.
        change.flush()
    if decision.exclusions:
        exclude(change, runtime, {each.worker: each.reason for each in decision.exclusions})
    if decision.bonuses:
        grant_bonuses(change, runtime, decision.bonuses)


def latest_place(view: View, worker: str) -> str | None:
    place: str | None = view.execute(_LATEST_PLACE, worker=worker).scalar()
    return place


def bonus_key(runtime: Runtime, bonus: sdk.Bonus) -> str:
    # It leaves out the place: the worker's latest may differ when a request is repeated.
    return runtime.payment_key("", bonus.worker, f"bonus {bonus.purpose}")


def grant_bonuses(change: Change, runtime: Runtime, bonuses: Sequence[sdk.Bonus]) -> None:
    fresh = {bonus_key(runtime, each): each for each in bonuses}
    for known in outbox.known(change, list(fresh)):
        del fresh[known]
    for key, bonus in fresh.items():
        place = latest_place(change, bonus.worker)
        if not isinstance(bonus.cents, int) or bonus.cents <= 0:
            raise ValueError(f"a bonus must be a positive whole number of cents, not {bonus.cents}")
        if place is None:
            raise ValueError(f"worker {bonus.worker!r} has no submission to attach a bonus to")
        cost = runtime.lineup.outlet_of(bonus.worker).adapter.quote_bonus(bonus.cents)
        admit.admit_payment(
            change, sdk.Pay(key, bonus.worker, place, bonus.cents, bonus.purpose), cost
        )
