"""The links that a requester hands out."""

from collections.abc import Iterable

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.loop.entry import ANONYMOUS
from crowdpilot.loop.runtime import Runtime, work_link
from crowdpilot.store import keys, signing, tables

MOST_INVITED = 10_000


def shared_link(campaign: tables.Campaign, runtime: Runtime) -> str | None:
    """None if workers come by invitation or through their market, or no site has served it."""
    for outlet in runtime.lineup.outlets.values() if campaign.site_address else ():
        door, link = outlet.adapter.door, work_link(campaign, market=outlet.name)
        if door and outlet.abilities.walk_in and door.admits != "invited":
            return f"{link}?{door.link_query}" if door.link_query else link
    return None


def preview_link(campaign: tables.Campaign, address: str | None = None) -> str:
    return (
        f"{work_link(campaign, address)}?preview={signing.sign(campaign.secret, 'preview', True)}"
    )


def can_invite(outlet: Outlet) -> bool:
    return outlet.adapter.door is not None and outlet.adapter.door.admits != "named"


def inviting(runtime: Runtime) -> Outlet | None:
    return next(filter(can_invite, runtime.lineup.outlets.values()), None)


def personal_link(campaign: tables.Campaign, worker: str) -> str:
    link = work_link(campaign, market=keys.market_of_worker(campaign.venues, worker))
    return f"{link}?me={signing.sign(campaign.secret, 'person', worker)}"


def invitations(
    campaign: tables.Campaign, runtime: Runtime, people: Iterable[str]
) -> dict[str, str]:
    """A person's link is always the same, so nothing is stored."""
    # An address is one person in any letter case.
    names = [(name.lower() if "@" in name else name).strip() for name in people]
    if (outlet := inviting(runtime)) is None:
        raise sdk.InputError(f"The workers of {campaign.name!r} come through their market.")
    if not campaign.site_address:
        raise sdk.InputError(
            "The site has no address yet. Start `crowdpilot run` or `serve` first."
        )
    if len(names) > MOST_INVITED:
        raise sdk.InputError(f"Invite at most {MOST_INVITED:,} people at a time.")
    for name in names:
        if not 0 < len(name) <= 200 or not name.isprintable() or name.startswith(ANONYMOUS):
            raise sdk.InputError(
                f"{name!r:.80} cannot be invited. Use a name of 1 to 200 characters that does "
                f"not start with {ANONYMOUS!r}."
            )
    return {name: personal_link(campaign, keys.worker_key(outlet.name, name)) for name in names}
