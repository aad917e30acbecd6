"""Crowds that walk in to the work site, and that Crowdpilot does not pay."""

from crowdpilot import sdk

# Most people leave in the middle of a page, so its questions should return soon.
ABILITIES = sdk.Abilities(hosted=True, walk_in=True, poll_seconds=5, work_seconds=600)
