"""A posting as a study: drafting, publishing, raising and ending it.

Prolific takes no key with a new study, so a lost reply can leave two drafts. But a draft is free.
The books name one study for each posting, before it is published, and no other ever is.
"""

import html
import math
from contextlib import suppress

from crowdpilot import sdk
from crowdpilot_adapters.prolific.account import Account
from crowdpilot_adapters.prolific.adapter import Prolific
from crowdpilot_adapters.prolific.audience import Audience
from crowdpilot_adapters.prolific.client import (
    Client,
    Json,
    NotTakenError,
    NotYetError,
    RefusedError,
    harmless,
)
from crowdpilot_adapters.prolific.records import Records, Study

DRAFT = "UNPUBLISHED"
#: Full or stopped.
OVER = "AWAITING REVIEW", "COMPLETED"

_QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
#: A page that nobody has timed is advertised at this multiple of the minimum hourly pay.
_GOOD_PAY = 1.5
_LONGEST_TITLE = 255
_WAITING = "Wait on our page until it alerts you. The waiting is paid as a bonus. "


def own_code(options: Prolific) -> str:
    """Ends a submission and approves it. Only the researcher can give it."""
    return f"{options.completion_code}DONE"


class Studies:
    def __init__(
        self,
        options: Prolific,
        context: sdk.MarketContext,
        client: Client,
        account: Account,
        audience: Audience,
    ) -> None:
        self._options, self._context, self._client = options, context, client
        self._account, self._audience, self._records = account, audience, Records(context)

    def publish(self, post: sdk.Post) -> None:
        study = self._records.study_for(post.key)
        study_id = study.id if study else self._draft(post)
        if self.status(study_id) == DRAFT:
            self._transition(study_id, "PUBLISH", was=DRAFT)
        self._records.put(f"open/{study_id}", True)

    def is_published(self, post: sdk.Post) -> bool:
        study = self._records.study_for(post.key)
        return study is not None and self.status(study.id) != DRAFT

    def raise_places(self, extension: sdk.Extend) -> None:
        if not (known := self._records.study_for(extension.posting)):
            return
        with self._records.changing(known.id) as (_, study):
            # More places would bring a stopped study back to life.
            if study.is_ending:
                return
            before = study.places, study.raised_at
            study.places = max(study.places, extension.places)
            study.raised_at = self._context.wall_clock()
        path = f"/studies/{study.id}/"
        try:
            if self._client.get(path)["total_available_places"] < extension.places:
                self._client.send("PATCH", path, {"total_available_places": extension.places})
        except (NotTakenError, RefusedError):
            with self._records.changing(known.id) as (_, latest):
                # Nothing is on its way, so the study need not wait for it to close.
                if latest.raised_at == study.raised_at:
                    latest.places, latest.raised_at = before
            raise

    def withdraw(self, withdrawal: sdk.Withdraw) -> None:
        if study := self._records.study_for(withdrawal.posting):
            self.end(study.id)

    def end(self, study_id: str) -> None:
        """Begin to. The poll stops the study once nobody is at work on it."""
        with self._records.changing(study_id) as (_, study):
            study.is_ending = True
        try:
            self.wind_down(study_id, self.status(study_id), is_idle=False)
        except RefusedError as error:
            if error.status != 404:
                raise

    def wind_down(self, study_id: str, status: str, *, is_idle: bool) -> None:
        # Only a pause is said to let those who have started finish.
        if status == "ACTIVE":
            self._transition(study_id, "PAUSE", was=status)
        elif status == "PAUSED" and is_idle:
            self._transition(study_id, "STOP", was=status)

    def status(self, study_id: str) -> str:
        return str(self._client.get(f"/studies/{study_id}/")["status"])

    def delete_drafts(self) -> None:
        if self._records.get("group"):
            for each in self._account.studies(self._context.campaign_uuid):
                if each["status"] == DRAFT:
                    with suppress(RefusedError):
                        self._client.send("DELETE", f"/studies/{each['id']}/")

    def _transition(self, study_id: str, action: str, was: str) -> None:
        try:
            self._client.send("POST", f"/studies/{study_id}/transition/", {"action": action})
        except RefusedError:
            # An earlier request may have got there first, or the study may have filled.
            if self.status(study_id) == was:
                raise

    def _draft(self, post: sdk.Post) -> str:
        account, link = self._account, self._link()
        if objection := self._options.objection_to(post.offer):
            raise RefusedError(objection)
        account.check_currency()
        place_cents = account.place_cents(post.offer.reward_cents, post.places)
        # A backup that was restored knows nothing of a study that was published since.
        earlier = sorted(account.studies(post.key), key=lambda it: it["status"] == DRAFT)
        if earlier:
            study_id = earlier[0]["id"]
        else:
            request = self._request(post, link)
            with harmless():
                study_id = self._client.post("/studies/", request)["id"]
        study = Study(study_id, post.key, account.project, post.places, 0, place_cents)
        return self._records.adopt(study)

    def _link(self) -> str:
        if not (link := self._context.read_link()):
            raise NotYetError("The work site is not being served.")
        if self._context.venue.live and (sdk.is_loopback(link) or not link.startswith("https:")):
            raise RefusedError(
                "Participants need a public HTTPS address. Serve the work site with --public-url."
            )
        return link

    def _request(self, post: sdk.Post, link: str) -> Json:
        options, offer = self._options, post.offer
        prompt = post.prompt or next((it.prompt for it in self._context.templates.values()), "")
        title = options.title or prompt[:_LONGEST_TITLE] or "Answer some short questions"
        description = options.description or (
            f"{_WAITING if self._context.heartbeat_seconds else ''}"
            f"Answer one page of up to {offer.page_size} short questions. "
            "You are paid even if none are left when you arrive."
        )
        paragraphs = (f"<p>{html.escape(it)}</p>" for it in description.split("\n\n"))
        minutes = estimated_minutes(offer, options.least_hourly_cents)
        shortest_allowed = 2 + 2 * minutes + 2 * math.sqrt(minutes)
        return {
            "name": title,
            "internal_name": post.key,
            "description": "".join(paragraphs),
            "project": self._account.project,
            "external_study_url": f"{link}?{_QUERY}",
            "prolific_id_option": "url_parameters",
            "reward": offer.reward_cents,
            "total_available_places": post.places,
            "estimated_completion_time": minutes,
            "maximum_allowed_time": math.ceil(max(offer.work_seconds / 60, shortest_allowed)),
            "completion_codes": [
                # Approval by the participant's own code would pass by the budget's gate.
                _code(options.completion_code, "COMPLETED", "participant", "MANUALLY_REVIEW"),
                _code(own_code(options), "OTHER", "researcher", "AUTOMATICALLY_APPROVE"),
            ],
            "submissions_config": {
                "max_submissions_per_participant": options.places_per_participant
            },
            "filters": self._audience.filters(),
            "study_labels": ["annotation"],
        }


def estimated_minutes(offer: sdk.Offer, least_hourly_cents: int) -> int:
    """Whole minutes, and never so many that the reward would seem under the minimum."""
    paid_for = offer.reward_cents * 60 / least_hourly_cents
    expected = offer.expected_seconds / 60 if offer.expected_seconds else paid_for / _GOOD_PAY
    return max(min(math.ceil(expected), math.floor(paid_for)), 1)


def _code(code: str, kind: str, actor: str, action: str) -> Json:
    return {"code": code, "code_type": kind, "actor": actor, "actions": [{"action": action}]}
