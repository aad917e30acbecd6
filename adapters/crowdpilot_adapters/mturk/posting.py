"""Making HITs, extending them, and finding them again."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from crowdpilot import sdk
from crowdpilot_adapters.mturk import fees, listing, pages
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.mturk.client import Client, RefusedError
from crowdpilot_adapters.mturk.external import external_question
from crowdpilot_adapters.mturk.qualifications import LIMIT, Qualifications
from crowdpilot_adapters.mturk.records import Placement, Records

_BALANCE_SECONDS = 60


class NotYetError(Exception):
    """A step before the real request failed, so that request surely was not made."""

    def __init__(self, reason: object, *, progressed: bool) -> None:
        super().__init__(reason)
        self.progressed = progressed


class Poster:
    def __init__(
        self,
        options: MTurk,
        context: sdk.MarketContext,
        client: Client,
        records: Records,
        qualifications: Qualifications,
    ) -> None:
        self._options = options
        self._context = context
        self._client = client
        self._records = records
        self._qualifications = qualifications
        self._types: dict[str, str] = {}
        self._balance_cents, self._balance_read_at = 0, 0.0

    def post(self, post: sdk.Post) -> None:
        question = pages.html_question(post.page) if post.page else self._external(post)
        if len(question) > pages.MOST_BYTES:
            raise RefusedError("QuestionTooLong", "A page is too long for MTurk. Lower page_size.")
        # The token does not cover a runner that wakes after a day, when another has posted.
        if self._records.get(f"made/{post.key}"):
            return
        stored = self._records.placement(f"plan/{post.key}")
        barred_before = len(stored.barred) if stored else 0
        placement = stored
        try:
            placement = placement or self._plan(post, question)
            hit_type = None if placement.hit else self._prepare(post, placement)
        except sdk.MarketUnavailableError as error:
            progressed = placement is not None and len(placement.barred) > barred_before
            raise NotYetError(error, progressed=progressed) from None
        if hit_type:
            placement.hit = self._create(post, hit_type, question)
        elif placement.earlier:
            self._extend(placement)
        self._records.opened(placement)

    def find(self, posts: list[sdk.Post]) -> list[str]:
        """The keys of those that are on the market."""
        plans = [each for post in posts if (each := self._records.placement(f"plan/{post.key}"))]
        by_annotation = self.own_hits() if any(not each.hit for each in plans) else []
        for placement in plans:
            if placement.earlier and not self._is_extended(placement):
                placement.hit = None
            elif not placement.hit:
                ours = (
                    hit["HITId"]
                    for hit in by_annotation
                    if hit["RequesterAnnotation"] == placement.posting
                )
                placement.hit = next(ours, None)
            if placement.hit:
                self._records.opened(placement)
        return [each.posting for each in plans if each.hit]

    def own_hits(self) -> list[dict[str, Any]]:
        """Reads every HIT in the account, so it is kept for recovery and audits."""
        return [
            hit
            for page in self._client.pages("list_hits", "HITs")
            for hit in page
            if hit.get("RequesterAnnotation", "").startswith(self._context.campaign_uuid)
        ]

    def _external(self, post: sdk.Post) -> str:
        link = self._context.read_link()
        if not (link.startswith("https:") or sdk.is_loopback(self._context.venue.address)):
            raise RefusedError(
                "NoPublicUrl",
                "MTurk shows only HTTPS pages. Serve the work site with --public-url.",
            )
        return external_question(link, post.key)

    def _plan(self, post: sdk.Post, question: str) -> Placement:
        self._check_balance(post.places * self._options.quote_place(post.offer, post.places))
        page = hashlib.sha256(json.dumps([question, self._terms(post)]).encode()).hexdigest()
        placement = Placement(post.key, post.places, page, self._context.wall_clock())
        last = self._records.placement(f"page/{page}") if self._options.extend_hits else None
        is_recent = last and placement.planned_at - last.planned_at < post.offer.lifetime_seconds
        if last and last.hit and is_recent and last.total + post.places <= fees.MOST_ASSIGNMENTS:
            hit = self._hit(last.hit)
            done = self._client.listing("list_assignments_for_hit", "Assignments", HITId=last.hit)
            kept_out = {*last.barred, *(each["WorkerId"] for each in done)}
            # Its expiry is never put off: a late repeat of that could reopen a withdrawn HIT.
            seconds_left = hit["Expiration"].timestamp() - self._context.wall_clock()
            if (
                len(done) == hit["MaxAssignments"] == last.total
                and seconds_left > post.offer.lifetime_seconds / 2
                and kept_out.issuperset(self._to_bar(post))
            ):
                placement.hit, placement.barred = last.hit, last.barred
                placement.earlier = [each["AssignmentId"] for each in done]
        return self._records.plan(placement)

    def _check_balance(self, cents: int) -> None:
        now = self._context.wall_clock()
        if cents > self._balance_cents or now > self._balance_read_at + _BALANCE_SECONDS:
            self._balance_cents = fees.cents_of(
                self._client.read("get_account_balance")["AvailableBalance"]
            )
            self._balance_read_at = now
        if cents > self._balance_cents:
            raise RefusedError(
                "InsufficientFunds",
                f"The account has {sdk.format_money(self._balance_cents)}, and the next HIT needs "
                f"{sdk.format_money(cents)}. Add funds, then resume.",
            )
        self._balance_cents -= cents

    def _to_bar(self, post: sdk.Post) -> list[str]:
        return list(filter(pages.is_worker_id, post.barred)) if self._options.bar_repeats else []

    def _prepare(self, post: sdk.Post, placement: Placement) -> str:
        """Bar earlier voters before the HIT exists, which leaves no race. Return its type."""
        lacking = [self._qualifications.id_of(LIMIT)]
        if to_bar := self._to_bar(post):
            lacking.append(qualification := self._qualifications.id_of(post.key))
            for worker in [each for each in to_bar if each not in placement.barred]:
                with suppress(sdk.MarketUnavailableError):
                    self._qualifications.grant(qualification, worker)
                    placement.barred.append(worker)
            self._records.plan(placement)
            if len(placement.barred) < len(to_bar):
                raise sdk.MarketUnavailableError("MTurk has not taken every qualification yet.")
        terms = self._terms(post)
        terms["QualificationRequirements"] += [
            {
                "QualificationTypeId": each,
                "Comparator": "DoesNotExist",
                "ActionsGuarded": "DiscoverPreviewAndAccept",
            }
            for each in lacking
        ]
        return self._hit_type(terms)

    def _terms(self, post: sdk.Post) -> dict[str, Any]:
        options, offer = self._options, post.offer
        title, description = listing.describe(post, options, self._context.templates)
        return {
            "Title": title,
            "Description": description,
            "Keywords": options.keywords,
            "Reward": sdk.format_money(offer.reward_cents),
            "AssignmentDurationInSeconds": round(offer.work_seconds),
            "AutoApprovalDelayInSeconds": round(options.auto_approval),
            "QualificationRequirements": options.requirement_requests(),
        }

    def _hit_type(self, terms: dict[str, Any]) -> str:
        if (key := json.dumps(terms)) not in self._types:
            # The same values give the same type, so these are safe to repeat.
            hit_type = self._client.read("create_hit_type", **terms)["HITTypeId"]
            if self._options.queue_url:
                notification = {
                    "Destination": self._options.queue_url,
                    "Transport": "SQS",
                    "Version": "2006-05-05",
                    "EventTypes": ["AssignmentSubmitted"],
                }
                # Polling finds the same work a little later.
                with suppress(RefusedError):
                    self._client.read(
                        "update_notification_settings",
                        HITTypeId=hit_type,
                        Notification=notification,
                        Active=True,
                    )
            self._types[key] = hit_type
        return self._types[key]

    def _create(self, post: sdk.Post, hit_type: str, question: str) -> str:
        try:
            hit = self._client.call(
                "create_hit_with_hit_type",
                HITTypeId=hit_type,
                Question=question,
                MaxAssignments=post.places,
                LifetimeInSeconds=round(post.offer.lifetime_seconds),
                RequesterAnnotation=post.key,
                UniqueRequestToken=post.key,
            )["HIT"]
        except RefusedError as error:
            if not error.says("HitAlreadyExists"):
                raise
            return self._made_earlier(post.key, str(error))
        return str(hit["HITId"])

    def _made_earlier(self, key: str, message: str) -> str:
        for named in re.findall(r"\b[A-Z0-9]{16,64}\b", message):
            with suppress(RefusedError):
                if self._hit(named).get("RequesterAnnotation") == key:
                    return str(named)
        for hit in self.own_hits():
            if hit["RequesterAnnotation"] == key:
                return str(hit["HITId"])
        raise sdk.MarketUnavailableError("MTurk has the HIT, but does not list it yet.")

    def _extend(self, placement: Placement) -> None:
        if self._is_extended(placement):
            return
        with suppress(RefusedError):
            self._client.read("update_hit_review_status", HITId=placement.hit, Revert=True)
        try:
            self._client.call(
                "create_additional_assignments_for_hit",
                HITId=placement.hit,
                NumberOfAdditionalAssignments=placement.places,
                UniqueRequestToken=placement.posting,
            )
        except RefusedError:
            if not self._is_extended(placement):
                raise

    def _is_extended(self, placement: Placement) -> bool:
        with suppress(RefusedError):
            return bool(self._hit(str(placement.hit))["MaxAssignments"] >= placement.total)
        return False

    def _hit(self, hit_id: str) -> dict[str, Any]:
        hit: dict[str, Any] = self._client.read("get_hit", HITId=hit_id)["HIT"]
        return hit
