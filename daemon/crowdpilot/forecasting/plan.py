"""The campaign to forecast, at full size: its questions, prices, limits and responses so far."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from time import time
from typing import Any, Protocol, cast

from pydantic import JsonValue

from crowdpilot import host, sdk
from crowdpilot.api.workspace import Workspace
from crowdpilot.campaign import vetting
from crowdpilot.campaign.draft import Draft, draft_from
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.spec import Limits, read_document
from crowdpilot.control.loading import refuse_futile
from crowdpilot.forecasting.pilot import Pilot, read_stored
from crowdpilot.loop import fair_pay
from crowdpilot.loop.reviews import DEFAULT_ACCURACY
from crowdpilot.store import tables

_SIMULATOR = "mock"
STAND_IN = "stand-in"


class StandIn(Protocol):
    """What a forecast needs of the simulated market, beyond the adapter contract."""

    @classmethod
    def usual_crowd(cls) -> dict[str, float]: ...

    @classmethod
    def truth_columns(cls, templates: Iterable[str]) -> dict[str, str] | None: ...

    @classmethod
    def pages_per_worker(cls) -> int | None: ...

    def imagine(
        self,
        templates: Mapping[str, sdk.QuestionKind],
        items: Mapping[str, sdk.Cells],
        asked: Sequence[tuple[str, str, int]],
        seed: int,
    ) -> list[str]: ...


@dataclass(frozen=True)
class _Offering:
    stand_in: type[sdk.Adapter]

    @sdk.hookimpl
    def register_adapters(self) -> list[sdk.Entry]:
        return [sdk.Entry(STAND_IN, "A simulated crowd at the real prices.", self.stand_in)]


@dataclass(frozen=True)
class Plan:
    #: As written. Its adapter is only ever asked for prices and abilities.
    lineup: Lineup
    #: The same campaign on the stand-in, with its files read.
    draft: Draft
    stand_in: type[StandIn]
    #: The caller's, and the one that offers the stand-in.
    plugins: Sequence[object]
    limits: Limits
    #: The responses that it has already, and the money and responses that they used up.
    held: Pilot
    spent_cents: int = 0
    bought: int = 0
    #: What a page pays once it is raised to the hourly floor, if it has to be.
    raised_reward: int | None = None
    #: The names under `[markets]`, which are left out.
    other_markets: Sequence[str] = ()
    #: Its policy would vary the terms, and is left out too.
    drops_policy: bool = False

    def at_pace(self, seconds_per_question: float) -> "Plan":
        """With the reward that the loop would come to, once it had timed such a crowd."""
        lineup = self.lineup
        market = lineup.document["market"] | {"time_per_question": f"{seconds_per_question:.6f}s"}
        timed = Lineup(
            host.Host(self.plugins), {**lineup.document, "market": market}, lineup.folder, ""
        )
        untimed = tables.Stage(id=0)
        reward = fair_pay.lifted(untimed, timed, None, self.offer).reward_cents
        return replace(self, raised_reward=reward) if reward > self.offer.reward_cents else self

    @cached_property
    def is_simulated(self) -> bool:
        """Whether the market that it is written for has a simulated crowd too."""
        return self.stand_in.truth_columns(()) is not None

    @cached_property
    def offer(self) -> sdk.Offer:
        offer, cap = self.lineup.offer, self.limits.responses_per_worker
        return replace(
            offer,
            page_size=min(offer.page_size, cap or offer.page_size),
            reward_cents=self.raised_reward or offer.reward_cents,
        )

    @cached_property
    def page_cents(self) -> int:
        return self.lineup.adapter.quote_place(self.offer, 1)

    @cached_property
    def gold(self) -> list[tuple[str, str, JsonValue]]:
        """Each item, question name and known answer."""
        return list(self.lineup.gold_in(self.draft.items, "The items"))

    @cached_property
    def gold_items(self) -> list[str]:
        """Those with a known answer to every question."""
        known = Counter(item for item, _, _ in self.gold)
        return [item for item, count in known.items() if count == len(self.lineup.kinds)]

    @cached_property
    def open_items(self) -> list[str]:
        """Those that the crowd is to settle: neither blank nor gold."""
        shown, settled = self.lineup.shown, set(self.gold_items)
        return [
            key
            for key, cells in self.draft.items.items()
            if key not in settled
            and (not shown or cells[shown[0]].strip() or any(cells[it].strip() for it in shown))
        ]

    @property
    def questions(self) -> int:
        return len(self.open_items) * len(self.lineup.kinds)

    @property
    def page_questions(self) -> float:
        """On the average page of a first round, whose last page may be short."""
        return self.questions / -(-self.questions // self.offer.page_size)

    @property
    def pages_left(self) -> float | None:
        """How many more pages the budget and the cap on responses allow."""
        budget, cap, most = self.limits.budget, self.limits.responses, []
        if self.page_cents and budget is not None:
            most.append(float((budget - self.spent_cents) // self.page_cents))
        if cap is not None:
            most.append((cap - self.bought) / self.page_questions)
        return max(min(most), 0) if most else None

    @property
    def goal(self) -> dict[str, Any]:
        """Its `[goal]` table, or the one that is implied."""
        if written := self.lineup.document.get("goal"):
            return dict(written)
        return {"accuracy": DEFAULT_ACCURACY} if self.pages_left is None else {}


def read_plan(workspace: Workspace, file: Path, plugins: Sequence[object]) -> Plan:
    plan = _read_file(file, plugins)
    lineup = plan.lineup
    for campaign in workspace.campaigns():
        if (status := campaign.status()).name == lineup.spec.name:
            with campaign.reading() as (view, runtime):
                # A trial on the mock says nothing of the people on the market that it names now.
                if runtime.lineup.spec.market.adapter != lineup.spec.market.adapter:
                    break
                stored = replace(
                    plan,
                    limits=_standing_limits(lineup, runtime.lineup, view.campaign),
                    held=read_stored(view).joined(plan.held).about(plan.draft),
                    spent_cents=status.spent_cents + status.owed_cents,
                    bought=status.responses - status.imported,
                )
                return _with_markets_cap(stored)
    refuse_futile(plan.draft, time())
    return _with_markets_cap(plan)


def _read_file(file: Path, plugins: Sequence[object]) -> Plan:
    document, folder = read_document(file), file.resolve().parent
    installed = host.Host(plugins)
    lineup = Lineup(installed, document, folder, str(file))
    if lineup.spec.retainer:
        raise sdk.InputError(
            f"{file}: a forecast does not cover a retainer pool, whose cost depends on when items "
            'arrive. Remove [retainer], or run it with adapter = "mock" and mode = "timed".'
        )
    vetting.check(lineup)
    if lineup.spec.stages or lineup.workflow or set(lineup.pay_groups) != {""}:
        raise sdk.InputError(
            f"{file}: a forecast covers one stage of plain questions at the market's own pay. "
            'To try this campaign, run it with adapter = "mock".'
        )
    learns, other_markets = lineup.policy.learns, list(document.pop("markets", ()))
    if learns:
        # A rehearsal counts pages at one price, so the terms must stay as they are written.
        options = lineup.spec.policy.options
        plain = Lineup(installed, {**document, "policy": {}}, folder, str(file)).policy
        document["policy"] = {
            key: options[key] for key in options.keys() & type(plain).model_fields
        }
    lineup = Lineup(installed, document, folder, str(file))
    simulator: Any = installed.find(host.ADAPTER, _SIMULATOR, "forecast")
    stand_in = simulator.stand_in_for(lineup.adapter, lineup.offer.page_size)
    plugins = [*plugins, _Offering(stand_in)]
    # Of the site's table, only where the media are can matter to simulated workers.
    site = {key: it for key, it in document.get("site", {}).items() if key == "media_folder"}
    # The stand-in's clock means little, so the floor is put in its price instead.
    dropped = {*lineup.spec.market.options, "hourly_floor", "time_per_question"}
    market = {key: it for key, it in document["market"].items() if key not in dropped}
    market |= {"adapter": STAND_IN, "truth": stand_in.truth_columns(lineup.kinds) or {}}
    draft = draft_from(
        host.Host(plugins), {**document, "market": market, "site": site}, folder, str(file)
    )
    plan = Plan(
        lineup,
        draft,
        cast(type[StandIn], stand_in),
        plugins,
        lineup.spec.limits,
        Pilot.of(draft.earlier_responses),
        other_markets=other_markets,
        drops_policy=learns,
    )
    if not plan.open_items:
        raise sdk.InputError(
            f"{lineup.spec.items}: the columns under 'show' are empty, so nothing would be asked. "
            "Fill them in, or show others."
        )
    return plan


def _with_markets_cap(plan: Plan) -> Plan:
    if (pages := plan.stand_in.pages_per_worker()) is None:
        return plan
    most = pages * plan.offer.page_size
    cap = min(plan.limits.responses_per_worker or most, most)
    return replace(plan, limits=plan.limits.model_copy(update={"responses_per_worker": cap}))


def _standing_limits(written: Lineup, stored: Lineup, campaign: object) -> Limits:
    """A limit that was set by a command stands until the file's own value changes."""
    limits, before = written.spec.limits, stored.spec.limits
    standing = {
        key: getattr(campaign, column)
        for key, (column, _) in limits.columns(since=0).items()
        if key != "deadline" and getattr(limits, key) == getattr(before, key)
    }
    return limits.model_copy(update=standing)
