import re
import subprocess
import sys
from pathlib import Path

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError
from moto import backend_index, backends, mock_aws
from moto.core import DEFAULT_ACCOUNT_ID

from crowdpilot_adapters.mturk.sandbox.moto import marketplace, models, urls
from crowdpilot_adapters.mturk.sandbox.operations import OPERATIONS
from tests.sandbox.requester import client, post, refused

PACKAGE = "crowdpilot_adapters.mturk.sandbox"


def test_canary_for_motos_private_interfaces():
    """If this fails after an upgrade, moto has changed how it finds services or has added MTurk."""
    host = "https://mturk-requester.us-east-1.amazonaws.com/"
    assert [name for name, it in backend_index.backend_url_patterns if it.match(host)] == ["mturk"]
    assert "mturk" not in backends.list_of_moto_modules()
    assert backends.get_backend("mturk") is models.mturk_backends
    backend = models.mturk_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
    assert set(backend.urls.values()) == {urls.dispatch}


def test_both_hosts_reach_one_marketplace_that_ends_with_the_mock():
    for _ in range(2):
        with mock_aws():
            post(client())
            sandbox = client(endpoint_url="https://mturk-requester-sandbox.us-east-1.amazonaws.com")
            assert sandbox.list_hits()["NumResults"] == 1
            assert marketplace().calls == {"CreateHIT": 1, "ListHITs": 1}


def test_only_requests_policies_and_uploads_are_left_out(mturk):
    assert set(mturk.meta.service_model.operation_names) ^ set(OPERATIONS) == {
        "AcceptQualificationRequest",
        "GetFileUploadURL",
        "ListQualificationRequests",
        "ListReviewPolicyResultsForHIT",
        "RejectQualificationRequest",
    }


@pytest.mark.parametrize("over_http", [False, True])
def test_a_throttled_call_does_nothing_and_a_dropped_one_takes_effect(request, market, over_http):
    server = request.getfixturevalue("server") if over_http else None
    market, mturk = (server.market, client("mturk", server.url)) if server else (market, client())
    market.throttle = 1
    with pytest.raises(ClientError, match="ThrottlingException"):
        post(mturk, UniqueRequestToken="t")
    market.throttle, market.drop = 0, 1
    for _ in range(2):
        with pytest.raises(ConnectionClosedError):
            post(mturk, UniqueRequestToken="t")
    market.drop = 0
    (hit,) = mturk.list_hits()["HITs"]
    with refused("HitAlreadyExists", hit["HITId"]):
        post(mturk, UniqueRequestToken="t")
    assert market.calls["CreateHIT"] == 4


def test_boto3s_own_retry_doubles_a_hit_that_has_no_token(market):
    market.drop = 1
    with pytest.raises(ConnectionClosedError):
        post(client(attempts=2))
    assert len(market.available_hits("AW1")) == 2


def test_only_the_backend_and_the_server_load_moto():
    light = ", ".join(f"{PACKAGE}.{it}" for it in ("command", "pytest_plugin", "crowd"))
    code = f"import sys, {light}; sys.exit('moto' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_the_manuals_example_passes(market):
    manual = (Path(__file__).parents[2] / "docs/sandbox.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    defined = {}
    exec(example, defined)
    defined["test_unreviewed_work_is_paid_for"](market)
