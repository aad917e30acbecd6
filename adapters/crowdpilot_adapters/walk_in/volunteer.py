"""Unpaid people with a link."""

from crowdpilot import sdk
from crowdpilot_adapters.walk_in import ABILITIES


class Volunteer(sdk.Adapter):
    #: Admit only the holders of personal links, so that each person counts once.
    invitations: bool = False

    @property
    def abilities(self) -> sdk.Abilities:
        return ABILITIES

    @property
    def door(self) -> sdk.Door:
        return sdk.Door(admits="invited" if self.invitations else "anyone")

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        return sdk.WalkInMarket()
