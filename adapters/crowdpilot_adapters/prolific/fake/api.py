"""The part of Prolific's API that the adapter uses, over the fake's books."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from html import escape
from typing import TypeVar
from urllib.parse import urlencode

from crowdpilot_adapters.prolific.fake.platform import (
    CHOICES,
    PROJECT,
    RESEARCHER,
    WORKSPACE,
    Json,
    Platform,
    RequestError,
    Study,
    Submission,
)

T = TypeVar("T")
Reply = tuple[int, Json | str | None]

ROOT = "/api/v1"
_LEAST_HOURLY_CENTS = {"USD": 800, "GBP": 600}
_PROJECT = {"id": PROJECT, "title": "My project", "type": "PRIVATE"}
_REQUIRED = "name", "description", "external_study_url", "prolific_id_option", "completion_codes"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    body: Json


@dataclass(frozen=True)
class _Call:
    platform: Platform
    request: Request
    #: The one in the path.
    id: str

    @property
    def body(self) -> Json:
        return self.request.body

    def among(self, known: Mapping[str, T], wanted: str = "") -> T:
        if (wanted or self.id) not in known:
            raise RequestError("Not found.", 404)
        return known[wanted or self.id]


_Handler = Callable[[_Call], Reply]
_ROUTES: list[tuple[str, re.Pattern[str], _Handler, bool]] = []


def _route(method: str, path: str, *, wraps_errors: bool = True) -> Callable[[_Handler], _Handler]:
    def add(handler: _Handler) -> _Handler:
        pattern = re.compile(ROOT + path.replace("{id}", "([0-9a-f]{24})"))
        _ROUTES.append((method, pattern, handler, wraps_errors))
        return handler

    return add


def respond(platform: Platform, request: Request) -> Reply:
    for method, pattern, handler, wraps_errors in _ROUTES:
        if method == request.method and (found := pattern.fullmatch(request.path)):
            try:
                with platform.lock:
                    platform.keep_time()
                    return handler(_Call(platform, request, "".join(found.groups())))
            except RequestError as error:
                return failure(error.status, str(error), wrapped=wraps_errors)
            except (LookupError, TypeError, ValueError, ArithmeticError) as error:
                return failure(400, f"The request is malformed: {error!r}", wrapped=wraps_errors)
    return failure(404, "The fake has no such endpoint.")


def failure(status: int, detail: str, *, wrapped: bool = True) -> Reply:
    error = {"status": status, "error_code": status, "title": "Request failed.", "detail": detail}
    return status, {"error": error} if wrapped else error


@_route("GET", "/workspaces/")
def _workspaces(call: _Call) -> Reply:
    return 200, {"results": [{"id": WORKSPACE, "title": "My workspace"}]}


@_route("GET", "/workspaces/{id}/projects/")
def _projects(call: _Call) -> Reply:
    return 200, {"results": call.among({WORKSPACE: [_PROJECT]})}


@_route("GET", "/projects/{id}/")
def _project(call: _Call) -> Reply:
    return 200, call.among({PROJECT: _PROJECT | {"workspace": WORKSPACE}})


@_route("GET", "/workspaces/{id}/balance/")
def _balance(call: _Call) -> Reply:
    platform = call.among({WORKSPACE: call.platform})
    return 200, {
        "currency_code": platform.currency,
        "total_balance": platform.balance_cents,
        "available_balance": platform.balance_cents - platform.committed_cents,
    }


@_route("GET", "/filters/")
def _filters(call: _Call) -> Reply:
    common = {"type": "select", "data_type": "ChoiceID"}
    rows = [
        {"filter_id": name, "choices": {str(at): it for at, it in enumerate(names)}, **common}
        for name, names in CHOICES.items()
    ]
    return 200, {"results": rows}


@_route("POST", "/study-cost-calculator/", wraps_errors=False)
def _calculate(call: _Call) -> Reply:
    places = call.body["total_available_places"]
    return 200, {"total_cost": call.platform.cost(call.body["reward"]) * places}


@_route("POST", "/studies/", wraps_errors=False)
def _create_study(call: _Call) -> Reply:
    platform, terms = call.platform, dict(call.body)
    if missing := [each for each in _REQUIRED if not terms.get(each)]:
        raise RequestError(f"These fields are required: {', '.join(missing)}.")
    call.among({PROJECT: None}, terms.get("project", PROJECT))
    minutes = terms["estimated_completion_time"]
    if minutes < 1 or terms["reward"] * 60 < _LEAST_HOURLY_CENTS[platform.currency] * minutes:
        raise RequestError("The reward is under the minimum for an hour.")
    shortest = 2 + 2 * minutes + 2 * math.sqrt(minutes)
    if terms.setdefault("maximum_allowed_time", shortest) < shortest:
        raise RequestError("The maximum allowed time is too short.")
    if terms["total_available_places"] < 1:
        raise RequestError("A study needs at least one place.")
    for rule in terms.get("filters") or ():
        names = CHOICES.get(rule.get("filter_id"), ())
        if names and not set(rule["selected_values"]) <= set(map(str, range(len(names)))):
            raise RequestError(f"The filter {rule['filter_id']} has no such choice.")
    study = Study(platform.new_id(), terms, platform.clock())
    platform.studies[study.id] = study
    return 201, _in_full(study)


@_route("GET", "/projects/{id}/studies/", wraps_errors=False)
def _studies(call: _Call) -> Reply:
    def in_short(study: Study) -> Json:
        kept = "id", "status", "name", "internal_name", "reward", "total_available_places"
        full = _in_full(study)
        return {key: full.get(key) for key in kept} | {"date_created": _stamp(study.created_at)}

    studies = call.among({PROJECT: list(call.platform.studies.values())})
    return _page(call.request, studies, in_short)


@_route("GET", "/studies/{id}/")
def _study(call: _Call) -> Reply:
    return 200, _in_full(call.among(call.platform.studies))


@_route("PATCH", "/studies/{id}/")
def _change_study(call: _Call) -> Reply:
    study = call.among(call.platform.studies)
    if call.body.keys() != {"total_available_places"}:
        raise RequestError("The fake changes only total_available_places.")
    call.platform.set_places(study, call.body["total_available_places"])
    return 200, _in_full(study)


@_route("DELETE", "/studies/{id}/")
def _delete_study(call: _Call) -> Reply:
    if call.among(call.platform.studies).state != "UNPUBLISHED":
        raise RequestError("A published study cannot be deleted.")
    del call.platform.studies[call.id]
    return 200, {}


@_route("POST", "/studies/{id}/transition/")
def _transition_study(call: _Call) -> Reply:
    call.platform.transition(study := call.among(call.platform.studies), call.body["action"])
    return 200, _in_full(study)


@_route("GET", "/studies/{id}/submissions/counts/", wraps_errors=False)
def _counts(call: _Call) -> Reply:
    counts = call.among(call.platform.studies).counts
    return 200, {**counts, "TOTAL": counts.total()}


@_route("GET", "/studies/{id}/cost/", wraps_errors=False)
def _cost(call: _Call) -> Reply:
    def breakdown(paid: Sequence[int]) -> Json:
        parts = [(cents, *call.platform.fee_and_tax(cents)) for cents in paid]
        return {
            name: {"amount": sum(each[at] for each in parts), "currency": call.platform.currency}
            for at, name in enumerate(("rewards", "fees", "tax"))
        }

    study = call.among(call.platform.studies)
    return 200, {
        "rewards": breakdown([study.terms["reward"]] * study.counts["APPROVED"]),
        "bonuses": breakdown([cents for each in study.submissions for cents in each.bonuses]),
    }


@_route("GET", "/submissions/", wraps_errors=False)
def _submissions(call: _Call) -> Reply:
    def in_short(submission: Submission) -> Json:
        own = {"participant_id": submission.participant, "study_code": submission.code}
        return {**_basics(submission), **own, "has_siblings": False}

    query = call.request.query
    status = query.get("status", "").upper().replace("_", " ")
    rows = call.among(call.platform.studies, query["study"]).submissions
    return _page(call.request, [it for it in rows if status in ("", it.status)], in_short)


@_route("GET", "/submissions/{id}/")
def _submission(call: _Call) -> Reply:
    submission = call.among(call.platform.submissions)
    return 200, _in_detail(submission) | {"bonus_payments": list(submission.bonuses)}


@_route("POST", "/submissions/{id}/transition/")
def _transition_submission(call: _Call) -> Reply:
    submission = call.among(call.platform.submissions)
    match call.body["action"]:
        case "APPROVE":
            call.platform.approve(submission)
        case "COMPLETE":
            call.platform.complete(submission, call.body["completion_code"], "researcher")
        case "REJECT" if submission.status == "AWAITING REVIEW":
            submission.become("REJECTED")
        case action:
            raise RequestError(f"The fake cannot {action} this submission.")
    return 200, _in_detail(submission)


@_route("POST", "/submissions/bonus-payments/")
def _set_up_bonuses(call: _Call) -> Reply:
    platform, lines = call.platform, []
    study = call.among(platform.studies, call.body["study_id"])
    named = {name: it for it in study.submissions for name in (it.id, it.participant)}
    for line in call.body["csv_bonuses"].splitlines():
        name, amount = line.split(",")
        if name not in named or (cents := Decimal(amount) * 100) <= 0 or cents % 1:
            raise RequestError(f"This line is not a bonus in the study: {line}")
        lines.append((named[name], int(cents)))
    platform.bulk_bonuses[bulk := platform.new_id()] = lines
    total = sum(platform.cost(cents) for _, cents in lines)
    return 201, {"id": bulk, "study": study.id, "total_amount": total}


@_route("POST", "/bulk-bonus-payments/{id}/pay/")
def _pay_bonuses(call: _Call) -> Reply:
    call.platform.pay_bonuses(call.among(call.platform.bulk_bonuses))
    return 202, "The bonuses will be paid shortly."


@_route("POST", "/participant-groups/")
def _create_group(call: _Call) -> Reply:
    call.among({WORKSPACE: None}, call.body["workspace_id"])
    call.platform.groups[group := call.platform.new_id()] = set()
    return 201, {"id": group, "name": call.body["name"]}


@_route("POST", "/participant-groups/{id}/participants/")
@_route("DELETE", "/participant-groups/{id}/participants/")
def _change_group(call: _Call) -> Reply:
    members = call.among(call.platform.groups)
    change = members.update if call.request.method == "POST" else members.difference_update
    change(call.body["participant_ids"])
    return 200, {"results": [{"participant_id": each} for each in sorted(members)]}


@_route("POST", "/messages/", wraps_errors=False)
def _send_message(call: _Call) -> Reply:
    platform, study = call.platform, call.among(call.platform.studies, call.body["study_id"])
    message = {
        "id": platform.new_id(),
        "sender_id": RESEARCHER,
        "channel_id": call.body["recipient_id"],
        "body": escape(call.body["body"]),
        "sent_at": _stamp(platform.clock()),
        "data": {"study_id": study.id},
    }
    platform.messages.append(message)
    return 204, None


@_route("GET", "/messages/", wraps_errors=False)
def _messages(call: _Call) -> Reply:
    other = call.request.query["user_id"]
    return 200, {"results": [it for it in call.platform.messages if it["channel_id"] == other]}


def _page(request: Request, rows: Sequence[T], shown: Callable[[T], Json]) -> Reply:
    """`rows` are oldest first."""
    number, size = int(request.query.get("page", 1)), int(request.query.get("page_size", 20))
    ordered = rows[::-1] if request.query.get("ordering", "").startswith("-") else rows
    page = ordered[(number - 1) * size : number * size]
    if number > 1 and not page:
        raise RequestError("Invalid page.", 404)
    following = f"{request.path}?{urlencode({**request.query, 'page': number + 1})}"
    links = {"next": {"href": following if number * size < len(rows) else None}}
    return 200, {"results": list(map(shown, page)), "_links": links}


def _in_full(study: Study) -> Json:
    return {**study.terms, "id": study.id, "status": study.status}


def _basics(submission: Submission) -> Json:
    ended = submission.completed_at
    return {
        "id": submission.id,
        "status": submission.status,
        "started_at": _stamp(submission.started_at),
        "completed_at": None if ended is None else _stamp(ended),
    }


def _in_detail(submission: Submission) -> Json:
    own = {"participant": submission.participant, "entered_code": submission.code}
    return {**_basics(submission), **own, "study_id": submission.study.id}


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
