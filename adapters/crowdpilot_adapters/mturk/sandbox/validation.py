"""Checks a request against botocore's service model, and against limits given only in prose."""

import math
import re
from functools import cache
from typing import Any

from botocore.loaders import Loader

from .errors import ApiError, invalid
from .records import DAY_SECONDS, Json

_YEAR_SECONDS = 365 * DAY_SECONDS
#: By member name: bounds on a number, or on the length of a string or a list.
_DOCUMENTED_LIMITS = {
    "Title": (1, 128),
    "Description": (1, 2000),
    "Keywords": (0, 1000),
    "Name": (1, math.inf),
    "Reward": (1, 12),
    "BonusAmount": (1, 12),
    "LifetimeInSeconds": (30, _YEAR_SECONDS),
    "AssignmentDurationInSeconds": (30, _YEAR_SECONDS),
    "AutoApprovalDelayInSeconds": (0, 30 * DAY_SECONDS),
    "MaxAssignments": (1, 1_000_000_000),
    "NumberOfAdditionalAssignments": (1, 1_000_000_000),
    "RequesterAnnotation": (0, 255),
    "RequesterFeedback": (0, 1024),
    "QualificationRequirements": (0, 10),
    "Subject": (1, 200),
    "MessageText": (1, 4096),
    "WorkerIds": (1, 100),
    "Test": (1, 65_535),
    "AnswerKey": (1, 65_535),
}
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "structure": (dict,),
    "list": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "long": (int,),
    "timestamp": (int, float),
}


class UnknownOperation(ApiError):
    kind = "UnknownOperationException"


@cache
def service_model() -> Json:
    return dict(Loader().load_service_model("mturk", "service-2", "2017-01-17"))


def check_request(operation: str, request: object) -> None:
    if operation not in (operations := service_model()["operations"]):
        raise UnknownOperation(f"MTurk has no operation {operation!r}.")
    _check("The request", request, operations[operation]["input"]["shape"])


def _check(name: str, value: Any, shape_name: str) -> None:
    shape = service_model()["shapes"][shape_name]
    if type(value) not in _JSON_TYPES[shape["type"]]:
        raise invalid(f"{name} must be of type {shape['type']}.")
    if isinstance(value, dict):
        _check_members(value, shape)
        return
    _check_bounds(name, value, shape)
    if isinstance(value, list):
        for each in value:
            _check(f"An entry of {name}", each, shape["member"]["shape"])
    elif "enum" in shape and value not in shape["enum"]:
        raise invalid(f"{name} must be one of {', '.join(shape['enum'])}.")
    elif "pattern" in shape and not re.fullmatch(shape["pattern"], value):
        raise invalid(f"{name} must match {shape['pattern']}, which {value!r} does not.")


def _check_members(value: Json, shape: Json) -> None:
    for member in shape.get("required", ()):
        if member not in value:
            raise invalid(f"{member} is required.")
    for member, each in value.items():
        if member not in shape["members"]:
            raise invalid(f"{member} is not a parameter.")
        _check(member, each, shape["members"][member]["shape"])


def _check_bounds(name: str, value: Any, shape: Json) -> None:
    modelled = shape.get("min", -math.inf), shape.get("max", math.inf)
    least, most = _DOCUMENTED_LIMITS.get(name, modelled)
    sized = isinstance(value, str | list)
    size = len(value) if sized else value
    if not least <= size <= most:
        subject = f"The length of {name}" if sized else name
        bound = f"at least {least}" if size < least else f"at most {most}"
        raise invalid(f"{subject} is {size}, and must be {bound}.")
