"""Checks the fake's traffic against Prolific's own description of its API, if that is at hand."""

import re
from functools import cache
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator, validators

FILE = Path(__file__).parents[3] / "shared" / "data" / "prolific-openapi.yml"


@cache
def description():
    return yaml.load(FILE.read_bytes(), yaml.CSafeLoader)


@cache
def _validator():
    # The file's alternatives overlap, so that no list of filters could match only one.
    lenient = {"oneOf": Draft202012Validator.VALIDATORS["anyOf"]}
    return validators.extend(Draft202012Validator, lenient)(description())


def _faults(schema, value):
    return [each.message for each in _validator().evolve(schema=schema).iter_errors(value)]


def _resolved(schema):
    name = schema.get("$ref", "").rpartition("/")[2]
    return description()["components"]["schemas"][name] if name else schema


def _schema_of(part):
    return part.get("content", {}).get("application/json", {}).get("schema")


@cache
def _operation(method, shape):
    return next(
        (
            operations.get(method.lower())
            for path, operations in description()["paths"].items()
            if re.sub(r"\{\w+\}", "ID", path) == shape
        ),
        None,
    )


def departures(request, reply):
    """Beyond the schemas, which allow unknown fields, a request may name only known ones."""
    operation = _operation(request.method, re.sub("[0-9a-f]{24}", "ID", request.path))
    if not operation:
        return ["no such operation"]
    known = {it["name"]: it for it in operation.get("parameters", ()) if it["in"] == "query"}
    found = [
        f"{name} is missing"
        for name, it in known.items()
        if it.get("required") and name not in request.query
    ]
    for name, text in request.query.items():
        schema = known[name]["schema"] if name in known else False
        found += _faults(schema, int(text) if name.startswith("page") else text)
    if schema := _schema_of(operation.get("requestBody", {})):
        found += _faults(schema, request.body)
        found += [
            f"unknown field {it}" for it in request.body.keys() - _resolved(schema)["properties"]
        ]
    status, body = reply
    # It describes every refusal under 400.
    described = operation["responses"].get(str(400 if 400 < status < 500 else status))
    if described is None:
        return [*found, f"status {status} is not described"]
    return found + (_faults(_schema_of(described), body) if body is not None else [])
