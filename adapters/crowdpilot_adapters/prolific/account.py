"""The requester's project and workspace, and what things cost there."""

import math
from functools import cached_property

from crowdpilot import sdk
from crowdpilot_adapters.prolific.adapter import Prolific
from crowdpilot_adapters.prolific.client import Client, Json, RefusedError, harmless


class Account:
    def __init__(self, options: Prolific, client: Client) -> None:
        self._options, self._client = options, client

    @cached_property
    def project(self) -> str:
        if self._options.project:
            return self._options.project
        projects = [
            project
            for workspace in self._client.get("/workspaces/")["results"]
            for project in self._client.get(f"/workspaces/{workspace['id']}/projects/")["results"]
        ]
        if len(projects) != 1:
            listed = ", ".join(f"{each['id']} ({each['title']})" for each in projects[:20])
            raise RefusedError(
                f"Set the market's 'project' to one of {listed}."
                if projects
                else "The account has no project. Create one on Prolific."
            )
        return str(projects[0]["id"])

    @cached_property
    def workspace(self) -> str:
        return str(self._client.get(f"/projects/{self.project}/")["workspace"])

    def studies(self, prefix: str) -> list[Json]:
        """Those whose internal name starts so, oldest first."""
        rows = self._client.listing(f"/projects/{self.project}/studies/", ordering="-date_created")
        return [it for it in reversed(rows) if (it.get("internal_name") or "").startswith(prefix)]

    def check_currency(self) -> None:
        found = self._client.get(f"/workspaces/{self.workspace}/balance/")["currency_code"]
        if found != self._options.currency:
            raise RefusedError(
                f"The workspace pays in {found}, and the campaign's 'currency' is "
                f"{self._options.currency}. Choose another 'project', or start a campaign under a "
                "new name in that currency."
            )

    def place_cents(self, reward_cents: int, places: int) -> int:
        """By Prolific's calculator."""
        request = {"reward": reward_cents, "total_available_places": places}
        with harmless():
            total = self._client.post("/study-cost-calculator/", request)["total_cost"]
        return self.within_quote(reward_cents, total / places)

    def within_quote(self, paid_cents: int, cost_cents: float) -> int:
        """The cost in whole cents, if the money that was reserved covers it."""
        cost, quote = whole_cents(cost_cents), self._options.quote_bonus(paid_cents)
        if cost > quote:
            paid, charged, allowed = map(sdk.format_money, (paid_cents, cost, quote))
            raise RefusedError(
                f"Prolific charges {charged} to pay {paid}, and only {allowed} was allowed for. "
                "Raise the market's 'fee_percent' or 'tax_percent'."
            )
        return cost


def whole_cents(amount: float) -> int:
    return math.ceil(round(amount, 4))
