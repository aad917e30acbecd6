"""Qualification requirements: which are well formed, and who meets them."""

import operator
from collections.abc import Iterable
from typing import Literal, TypeAlias

from .errors import invalid
from .records import Json, Worker

Action: TypeAlias = Literal["Discover", "Preview", "Accept"]

LOCALE = "00000000000000000071"
APPROVAL_RATE = "000000000000000000L0"
NUMBER_APPROVED = "00000000000000000040"
ADULT = "00000000000000000060"
#: Masters had one id in production and another in AWS's sandbox.
MASTERS = ("2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", "2ARFPLSP75KLA8M8DH1HTEQVJT3SY6")
SYSTEM_TYPES = {
    LOCALE: "Worker_Locale",
    APPROVAL_RATE: "Worker_PercentAssignmentsApproved",
    NUMBER_APPROVED: "Worker_NumberHITsApproved",
    ADULT: "Worker_Adult",
    **dict.fromkeys(MASTERS, "Masters"),
}

_ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanOrEqualTo": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanOrEqualTo": operator.ge,
}


def normalise(requirement: Json) -> Json:
    """Check a requirement, and spell out its guard in both the old and the new way."""
    _check_values(requirement)
    guarded, to_preview = requirement.get("ActionsGuarded"), requirement.get("RequiredToPreview")
    if guarded is None:
        guarded = "PreviewAndAccept" if to_preview else "Accept"
    elif to_preview not in (None, guarded != "Accept"):
        raise invalid("RequiredToPreview contradicts ActionsGuarded.")
    return requirement | {"ActionsGuarded": guarded, "RequiredToPreview": guarded != "Accept"}


def permits(requirements: Iterable[Json], worker: Worker, action: Action) -> bool:
    return all(_meets(worker, each) for each in requirements if action in each["ActionsGuarded"])


def _check_values(requirement: Json) -> None:
    comparator = requirement["Comparator"]
    is_locale = requirement["QualificationTypeId"] == LOCALE
    wanted, other = "IntegerValues", "LocaleValues"
    if is_locale:
        wanted, other = other, wanted
    if requirement.get(other):
        raise invalid(f"{other} cannot be used with {requirement['QualificationTypeId']}.")
    if is_locale and comparator in _ORDERINGS:
        raise invalid(f"Locales cannot be compared with {comparator}.")
    count = len(requirement.get(wanted, ()))
    if comparator in ("Exists", "DoesNotExist"):
        if count:
            raise invalid(f"{comparator} takes no {wanted}.")
    elif comparator in ("In", "NotIn"):
        if not 1 <= count <= (most := 30 if is_locale else 15):
            raise invalid(f"{comparator} takes 1 to {most} {wanted}.")
    elif count != 1:
        raise invalid(f"{comparator} takes exactly one of {wanted}.")


def _meets(worker: Worker, requirement: Json) -> bool:
    type_id, comparator = requirement["QualificationTypeId"], requirement["Comparator"]
    score = (
        _system_score(worker, type_id) if type_id in SYSTEM_TYPES else worker.scores.get(type_id)
    )
    if score is None:
        return bool(comparator == "DoesNotExist")
    if comparator in ("Exists", "DoesNotExist"):
        return bool(comparator == "Exists")
    if comparator in _ORDERINGS:
        return bool(_ORDERINGS[comparator](score, requirement["IntegerValues"][0]))
    if type_id == LOCALE:
        listed = any(_lives_in(worker, locale) for locale in requirement["LocaleValues"])
    else:
        listed = score in requirement["IntegerValues"]
    return listed == (comparator in ("EqualTo", "In"))


def _system_score(worker: Worker, type_id: str) -> int | None:
    if type_id in MASTERS:
        return 1 if worker.masters else None
    return {
        LOCALE: 1,  # Everybody has one, and it is compared by place.
        APPROVAL_RATE: worker.approval_rate,
        NUMBER_APPROVED: worker.number_approved,
        ADULT: int(worker.adult),
    }[type_id]


def _lives_in(worker: Worker, locale: Json) -> bool:
    in_subdivision = locale.get("Subdivision") in (None, worker.subdivision)
    return in_subdivision and locale["Country"] == worker.country
