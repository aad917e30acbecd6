"""A crowd that the requester recruits and pays elsewhere."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import quote

from pydantic import Field

from crowdpilot import sdk
from crowdpilot_adapters.walk_in import ABILITIES

_PLACEHOLDER = "WORKER_ID"


class Outside(sdk.Adapter):
    #: The name under which the link carries the worker's id.
    worker_parameter: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] = "worker"
    #: One code for everyone. Without it, each worker gets their own.
    completion_code: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    #: Where the finish page leads. `{code}` stands for the code.
    completion_url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None

    @property
    def abilities(self) -> sdk.Abilities:
        return ABILITIES

    @property
    def door(self) -> sdk.Door:
        return sdk.Door(admits="named", link_query=f"{self.worker_parameter}={_PLACEHOLDER}")

    def send_off(self, personal_code: str) -> sdk.SendOff:
        code, url = self.completion_code or personal_code, self.completion_url
        return sdk.SendOff(code=code, url=url and url.replace("{code}", quote(code, safe="")))

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        return OutsideMarket(self.worker_parameter)


class OutsideMarket(sdk.WalkInMarket):
    def __init__(self, parameter: str) -> None:
        self._parameter = parameter

    def greet(self, query: Mapping[str, str]) -> sdk.Arrival:
        worker = query.get(self._parameter, "").strip()
        # A placeholder that the platform did not fill in would make everyone one worker.
        if worker == _PLACEHOLDER or not re.fullmatch(r"[\w@.:+=/|-]{1,200}", worker):
            raise sdk.InputError(f"The link has no worker id in {self._parameter!r}.")
        return sdk.Arrival(worker=worker)
