from pydantic import Field

from crowdpilot.sdk import Outlook, Plan, Policy


class Waves(Policy):
    """Keeps one wave on the market, topping it up when half is done."""

    #: Responses in a wave, as a share of the questions.
    share: float = Field(default=0.05, gt=0, le=100)
    least_pages: int = Field(default=5, ge=1)
    #: Bounds the transaction that posts a wave.
    most_responses: int = Field(default=10_000, ge=1)

    def plan(self, outlook: Outlook) -> Plan:
        wave = max(self.share * outlook.questions, self.least_pages * outlook.offer.page_size)
        wave = min(round(wave), self.most_responses)
        responses = wave - outlook.in_flight if outlook.in_flight <= wave / 2 else 0
        return Plan(offer=outlook.offer, responses=responses)
