"""Routers that may turn visitors away, and the clock that stops them from doing so for ever."""

from pydantic import Field

from crowdpilot.sdk import Duration, Router, Setting
from crowdpilot_plugins.routers.memos import Memo


class PatientRouter(Router):
    #: How long to wait for the workers it wants, before it makes do with those who come.
    patience: Duration = Field(default="30m", validate_default=True)

    def objection(self, setting: Setting) -> str | None:
        if setting.hosted:
            return None
        return "it chooses workers, so it needs a hosted market, where pages are built on arrival"


class Wait(Memo):
    """The time since the method last worked as it should."""

    since: float | None = None
    #: The campaign's responses at that time.
    responses: int = -1

    def after_visit(self, is_served: bool, responses: int, now: float) -> "Wait":
        # The daemon may refuse a page, or its worker drop it. Only new responses prove progress.
        if is_served and responses != self.responses:
            return Wait(responses=responses)
        return Wait(since=now, responses=self.responses) if self.since is None else self

    def seconds(self, now: float) -> float:
        return 0.0 if self.since is None else now - self.since
