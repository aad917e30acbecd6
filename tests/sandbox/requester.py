"""A boto3 client whose every reply is checked against the service model, and some shorthand."""

import json
import re
from contextlib import contextmanager
from xml.etree import ElementTree

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

DAY = 86_400
SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/"
TERMS = {"Title": "Label", "Description": "Pick one", "AssignmentDurationInSeconds": 600}
FORM = '<form><input type="radio" name="q" value="a"><input type="radio" name="q" value="b"></form>'
JSON_TYPES = {"string": str, "integer": int, "long": int, "boolean": bool, "timestamp": float}


def client(service="mturk", endpoint_url=None, attempts=1):
    made = boto3.client(
        service,
        region_name="us-east-1",
        endpoint_url=endpoint_url,
        aws_access_key_id="testing",
        aws_secret_access_key="testing",
        config=Config(retries={"total_max_attempts": attempts}, proxies={}),
    )
    made.meta.events.register("after-call.mturk", _check_reply)
    return made


def _check_reply(http_response, model, **_):
    # The raw JSON, since boto3's parser silently drops members that it does not know.
    if http_response.status_code == 200:
        _check_shape(json.loads(http_response.content), model.output_shape)


def _check_shape(value, shape):
    if shape.type_name == "structure":
        assert set(shape.required_members) <= set(value) <= set(shape.members)
        for name, member in value.items():
            _check_shape(member, shape.members[name])
    elif shape.type_name == "list":
        assert isinstance(value, list)
        for each in value:
            _check_shape(each, shape.member)
    else:
        assert type(value) is JSON_TYPES[shape.type_name], shape.name
        if shape.type_name == "string":
            assert value in (shape.enum or [value])
            assert re.fullmatch(shape.metadata.get("pattern", "(?s).*"), value)
            assert shape.metadata.get("min", 0) <= len(value) <= shape.metadata.get("max", 10**6)


def html_question(html=FORM):
    return (
        f'<HTMLQuestion xmlns="{SCHEMAS}2011-11-11/HTMLQuestion.xsd">'
        f"<HTMLContent><![CDATA[{html}]]></HTMLContent><FrameHeight>0</FrameHeight></HTMLQuestion>"
    )


def external_question(url):
    return (
        f'<ExternalQuestion xmlns="{SCHEMAS}2006-07-14/ExternalQuestion.xsd">'
        f"<ExternalURL>{url}</ExternalURL><FrameHeight>400</FrameHeight></ExternalQuestion>"
    )


def post(mturk, **changes):
    request = TERMS | {"Reward": "0.10", "LifetimeInSeconds": 3600, "Question": html_question()}
    return mturk.create_hit(**request | changes)["HIT"]["HITId"]


def work(market, hit_id, worker_id="AW1", fields=None):
    assignment_id = market.accept(worker_id, hit_id)
    market.submit(assignment_id, fields or {"q": "a"})
    return assignment_id


def new_qualification(mturk, name="Seen", **changes):
    request = {"Name": name, "Description": "For a test", "QualificationTypeStatus": "Active"}
    made = mturk.create_qualification_type(**request | changes)
    return made["QualificationType"]["QualificationTypeId"]


def everything(mturk, operation, key, **request):
    pages = mturk.get_paginator(operation).paginate(**request)
    return [each for page in pages for each in page[key]]


def answers(mturk, hit_id):
    submitted = everything(mturk, "list_assignments_for_hit", "Assignments", HITId=hit_id)
    documents = [ElementTree.fromstring(each["Answer"]) for each in submitted]
    return [{name.text: text.text or "" for name, text in each} for each in documents]


@contextmanager
def refused(cause, match=None):
    with pytest.raises(ClientError, match=match) as caught:
        yield
    assert type(caught.value).__name__ == "RequestError"
    assert caught.value.response["TurkErrorCode"] == f"AWS.MechanicalTurk.{cause}"
