"""The campaign at a size that runs in a second, with the proportions that its accuracy depends on.

Those are the votes a question, the responses a worker, and a response's price against an error's.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from crowdpilot import sdk
from crowdpilot.campaign import vetting
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.forecasting.crowd import Crowd
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.sample import CrowdOptions, imagine, market_options, sample_items
from crowdpilot.host import Host

#: About how many responses one run may buy, which sets how many questions it has.
_RESPONSES = 3000
_FEWEST_QUESTIONS, _MOST_QUESTIONS = 256, 512
#: Shorter pages make a run slow, and longer ones leave it too few rounds.
_SHORTEST_PAGE, _LONGEST_PAGE = 10, 20
#: Fewer workers could not show the mix of a larger crowd.
_FEWEST_WORKERS = 24
_MOST_GOLD = 100


class Miniature:
    def __init__(self, plan: Plan, crowd: Crowd, most_votes: float, seed: int) -> None:
        self.plan, self._seed = plan, seed
        kinds = len(plan.lineup.kinds)
        wanted = min(max(_RESPONSES / most_votes, _FEWEST_QUESTIONS), _MOST_QUESTIONS)
        self.page_size = int(np.clip(round(plan.page_questions), _SHORTEST_PAGE, _LONGEST_PAGE))
        # Whole pages, or the last of a round would add more to the cost than it does at full size.
        count = self.page_size * math.ceil(wanted / kinds / self.page_size)
        self._keys = sample_items(plan, count, seed)
        self.questions = count * kinds
        self._keys += islice(plan.gold_items, _MOST_GOLD)
        self.items = {str(at): plan.draft.items[key] for at, key in enumerate(self._keys)}
        #: How many real responses each of its own stands for.
        self.scale = plan.questions / self.questions
        self._workers, self._worker_cap = self._crowd_size(crowd, most_votes)

    def draft(self, plugins: Host, traits: CrowdOptions, goal: Mapping[str, Any]) -> Draft:
        plan, full = self.plan, self.plan.draft.lineup
        terms = {"page_size": self.page_size, "reward": sdk.format_money(plan.offer.reward_cents)}
        market = market_options(plan, traits, self._workers) | terms
        limits = {
            # Each stage of a run sets its own.
            **({"budget": sdk.format_money(10**9)} if plan.page_cents else {"responses": 10**9}),
            "responses_per_item": plan.limits.responses_per_item,
            "responses_per_worker": self._worker_cap,
        }
        document = {
            **full.document,
            "seed": self._seed,
            "market": {**full.document["market"], **market},
            "limits": limits,
            "goal": self._scaled(goal),
        }
        lineup = Lineup(plugins, document, full.folder, full.source)
        vetting.check(lineup)
        return replace(
            plan.draft,
            lineup=lineup,
            items=self.items,
            earlier_responses=self._head_start(traits),
            track_records={},
        )

    def real_pages(self, pages: int, responses: int) -> float:
        """How many pages the full campaign would need, where this one needed `pages`."""
        page_scale = self.scale * self.page_size / self.plan.page_questions
        full = responses / self.page_size
        empty = max(pages - full, 0) * (self.plan.offer.page_size > 1)
        # Posted pages are short only as work runs out, which a larger campaign does no more often.
        # A router may leave any hosted page short.
        is_hosted = self.plan.lineup.abilities.hosted
        return full * page_scale + empty * (page_scale if is_hosted else min(page_scale, 1))

    def _scaled(self, goal: Mapping[str, Any]) -> dict[str, Any]:
        error_cents = self.plan.lineup.spec.goal.error_cost
        if not (goal and error_cents and self.plan.page_cents):
            return dict(goal)
        cents = round(error_cents * self.plan.page_questions / self.page_size)
        return {"error_cost": sdk.format_money(max(cents, 1))}

    def _crowd_size(self, crowd: Crowd, most_votes: float) -> tuple[int, int | None]:
        """As many workers as give each their real load, since that is how well they get known."""
        cap = self.plan.limits.responses_per_worker
        # Where activity is exponentially distributed, a response's author has twice the mean load.
        workers = max(crowd.size / 2 / self.scale, min(crowd.size, _FEWEST_WORKERS))
        if cap and crowd.size > _FEWEST_WORKERS:
            workers = max(workers, 1.5 * most_votes * self.questions / max(cap, self.page_size))
        # Beyond a worker for each page, more change nothing.
        workers = math.ceil(min(workers, 2 * most_votes * self.questions / self.page_size))
        # The real crowd's limit is applied to the results, so the cap must not cut a run short.
        binds = cap and cap >= self.page_size and workers * cap >= 1.5 * most_votes * self.questions
        return workers, cap if binds else None

    def _head_start(self, traits: CrowdOptions) -> list[sdk.RecordedResponse]:
        """Simulated responses wherever a sampled item has real ones."""
        copies: defaultdict[str, list[str]] = defaultdict(list)
        for at, key in enumerate(self._keys):
            copies[key].append(str(at))
        voters = [
            (item, vote.template, (vote.worker, copy))
            for vote in self.plan.held.votes
            for copy, item in enumerate(copies.get(vote.item, ()))
        ]
        if not voters:
            return []
        names = list(dict.fromkeys(worker for _, _, worker in voters))
        order = np.random.default_rng(self._seed).permutation(len(names)).tolist()
        numbers = dict(zip(names, order, strict=True))
        asked = [(item, template, numbers[worker]) for item, template, worker in voters]
        said = imagine(self.plan, traits, self.items, asked, self._seed)
        return [
            sdk.RecordedResponse(0, item, template, f"earlier {worker}", label)
            for (item, template, worker), label in zip(asked, said, strict=True)
        ]
