"""What every route of the API needs."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from pydantic import AfterValidator

from crowdpilot import sdk
from crowdpilot.api.campaign import Campaign
from crowdpilot.api.workspace import Workspace
from crowdpilot.web.dashboard.workflows import Shelf
from crowdpilot.web.lanes import Lane


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    only: Campaign | None
    work_address: str
    #: Reports need the model in memory and can be slow. A pause must not wait behind one.
    reports: Lane = field(default_factory=lambda: Lane("reports"))
    quick: Lane = field(default_factory=lambda: Lane("steering", 2))
    #: Nor must an urgent item.
    urgent: Lane = field(default_factory=lambda: Lane("asking"))
    replies: Lane = field(default_factory=lambda: Lane("replies"))
    shelf: Shelf = field(default_factory=Shelf)

    def campaigns(self) -> list[Campaign]:
        return [self.only] if self.only else self.workspace.campaigns()

    def campaign(self, name: str) -> Campaign:
        try:
            found = self.workspace.campaign(name)
        except sdk.InputError as error:
            raise HTTPException(404, str(error)) from None
        if self.only and found.id != self.only.id:
            raise HTTPException(404, "That campaign is not served here. Use `crowdpilot serve`.")
        return found


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


async def _campaign(name: str, desk: TheDesk) -> Campaign:
    return await desk.quick(desk.campaign, name)


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a null character")
    return text


Named = Annotated[Campaign, Depends(_campaign)]
#: Names something stored.
Key = Annotated[str, AfterValidator(_storable)]


def api_router(tag: str) -> APIRouter:
    # The token is checked before any route. This only tells the OpenAPI page of it.
    bearer = HTTPBearer(scheme_name="token", auto_error=False)
    return APIRouter(prefix="/api/campaigns", tags=[tag], dependencies=[Depends(bearer)])
