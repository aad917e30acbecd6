"""A market with nothing to post, pay or poll: all of its work comes through the site."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from crowdpilot import sdk

# Most people leave in the middle of a page, so its questions should return soon.
ABILITIES = sdk.Abilities(hosted=True, walk_in=True, poll_seconds=5, work_seconds=600)


class WalkInMarket(sdk.Market):
    def perform(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        return {each.key: sdk.Refused("This market cannot pay its workers.") for each in intents}

    def find(self, intents: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        return {}

    def repeat_is_harmless(self, intent: sdk.Intent, age_seconds: float) -> bool:
        return True

    def poll(self, cursor: JsonValue) -> sdk.News:
        return sdk.News()

    def statement(self) -> sdk.Statement:
        return sdk.Statement(charges=(), submissions=(), postings=(), open_postings=())
