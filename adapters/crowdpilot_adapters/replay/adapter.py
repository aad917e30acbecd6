"""The replay market's options."""

from typing import Literal

from crowdpilot import sdk
from crowdpilot_adapters.replay.market import VISIT_QUESTIONS, HostedReplay, PostedReplay, Recording


class Replay(sdk.Adapter):
    fixed_options = frozenset({"responses", "mode", "seed"})
    crowd_note = "The responses are replayed from a recording."

    #: A table of item, worker and label.
    responses: sdk.CampaignPath
    mode: Literal["posted", "hosted"] = "posted"
    #: By default the campaign's.
    seed: int | None = None
    #: A table of item and label, used only to score the finished run.
    truth: sdk.CampaignPath | None = None

    @property
    def abilities(self) -> sdk.Abilities:
        hosted = self.mode == "hosted"
        return sdk.Abilities(
            hosted=hosted,
            walk_in=hosted,
            # By the rules of a posted replay, nobody chooses the worker.
            excludes=hosted,
            simulated=True,
            max_page_size=VISIT_QUESTIONS if hosted else 1,
            batch_size=2000,
        )

    def check(self, prospect: sdk.Prospect) -> None:
        items, templates = prospect.items, prospect.templates
        recording = Recording(self.responses, self.truth, templates)
        usable = [
            each
            for each in recording.responses
            if each.item in items and each.template in templates
        ]
        if not usable:
            raise sdk.InputError(
                f"{self.responses}: no response matches an item and a question of the campaign. "
                "Its 'item' column must hold the items' ids and, if there are several questions, "
                "a 'question' column their names."
            )
        for each in usable:
            try:
                templates[each.template].parse(each.label, items[each.item])
            except sdk.InvalidResponseError as error:
                raise sdk.InputError(f"{self.responses}, line {each.line}: {error}") from None
        said = {sdk.fold_label(label) for label in {each.label for each in usable}}
        known = {
            sdk.fold_label(label) for (item, _), label in recording.truth.items() if item in items
        }
        if self.truth and known.isdisjoint(said):
            raise sdk.InputError(
                f"{self.truth}: none of its rows has an item and a label that the responses use. "
                "Spell them the same in both files."
            )

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        market = HostedReplay if self.mode == "hosted" else PostedReplay
        recording = Recording(self.responses, self.truth, context.templates)
        return market(self, context, recording, context.seed if self.seed is None else self.seed)
