"""The `mturk_sandbox` fixture. pytest loads this on every run, so moto waits until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .marketplace import Marketplace

_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    # moto intercepts only AWS's own hosts, so a configured endpoint would escape the mock.
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
}


@pytest.fixture
def mturk_sandbox(monkeypatch: pytest.MonkeyPatch) -> Iterator["Marketplace"]:
    """An empty Mechanical Turk that boto3 reaches in place of the real one."""
    from moto import mock_aws

    from .moto import marketplace

    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in _ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with mock_aws():
        yield marketplace()
