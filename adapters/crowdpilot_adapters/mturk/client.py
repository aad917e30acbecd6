"""The one boundary with boto3: plain values out, and errors named for what they imply."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from crowdpilot import sdk

PAGE_SIZE = 100
#: After this many throttled calls in a row, make none for a second.
_THROTTLES_BEFORE_REST = 6
# boto3's own retries would repeat a call whose reply was lost, unseen by the outbox.
_CONFIG = Config(retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=20)
_OUR_FAULT = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.ParamValidationError,
)


class NotTakenError(sdk.MarketUnavailableError):
    """The call surely had no effect. Its base class means that it may have."""


class RefusedError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{message} ({code})")

    def says(self, pattern: str) -> bool:
        """Codes and wording are barely documented, so both are matched loosely."""
        return re.search(pattern, str(self).replace(" ", ""), re.IGNORECASE) is not None


@contextmanager
def ignoring(pattern: str) -> Iterator[None]:
    """Let pass a refusal that says `pattern`: one that means there is nothing left to do."""
    try:
        yield
    except RefusedError as error:
        if not error.says(pattern):
            raise


class Client:
    def __init__(
        self,
        service: str,
        url: str | None,
        profile: str | None,
        clock: Callable[[], float],
        region: str = "us-east-1",
    ) -> None:
        keys: dict[str, Any] = {}
        # A local sandbox takes any keys, and looking for real ones could reach the network.
        if url and sdk.is_loopback(url) and not (profile or os.environ.get("AWS_ACCESS_KEY_ID")):
            keys = {"aws_access_key_id": "sandbox", "aws_secret_access_key": "sandbox"}
        try:
            session: Any = boto3.Session(profile_name=profile, region_name=region, **keys)
            self._client = session.client(service, endpoint_url=url, config=_CONFIG)
        except exceptions.BotoCoreError as error:
            raise sdk.InputError(
                f"Cannot set up AWS access: {error}. Check [market] profile."
            ) from None
        self._clock = clock
        self._throttles = 0
        self._rest_until = 0.0
        self._give_up_at = math.inf
        self.successes = 0

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Start no call after a minute: by then MTurk is hanging, or this process has slept."""
        self._give_up_at = self._clock() + 60
        try:
            yield
        finally:
            self._give_up_at = math.inf

    def call(self, operation: str, **request: Any) -> dict[str, Any]:
        if self._clock() > self._give_up_at:
            raise NotTakenError("MTurk is answering too slowly.")
        if self._clock() < self._rest_until:
            raise NotTakenError("MTurk is throttling requests.")
        try:
            reply: dict[str, Any] = getattr(self._client, operation)(**request)
        except exceptions.ClientError as error:
            raise self._name(dict(error.response)) from None
        except _OUR_FAULT as error:
            raise RefusedError(type(error).__name__, str(error)) from None
        except (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError) as error:
            raise NotTakenError(str(error)) from None
        except exceptions.BotoCoreError as error:
            raise sdk.MarketUnavailableError(f"MTurk did not reply: {error}") from None
        self._throttles = 0
        self.successes += 1
        return reply

    def read(self, operation: str, **request: Any) -> dict[str, Any]:
        """A call with no effect gets a few tries, or a long listing would never get to its end."""
        for _ in range(3):
            with suppress(sdk.MarketUnavailableError):
                return self.call(operation, **request)
        return self.call(operation, **request)

    def pages(self, operation: str, field: str, **request: Any) -> Iterator[list[dict[str, Any]]]:
        while True:
            reply = self.read(operation, MaxResults=PAGE_SIZE, **request)
            yield (rows := reply.get(field, []))
            if not (rows and reply.get("NextToken")):
                return
            request["NextToken"] = reply["NextToken"]

    def listing(self, operation: str, field: str, **request: Any) -> list[dict[str, Any]]:
        return [row for page in self.pages(operation, field, **request) for row in page]

    def _name(self, response: dict[str, Any]) -> Exception:
        code = response.get("TurkErrorCode") or response["Error"].get("Code", "")
        message = response["Error"].get("Message", "")
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
        if "throttl" in code.lower() or status == 429:
            self._throttles += 1
            if self._throttles >= _THROTTLES_BEFORE_REST:
                self._rest_until = self._clock() + 1
            return NotTakenError("MTurk is throttling requests.")
        if status >= 500 or response["Error"].get("Code") in ("ServiceFault", "ServiceUnavailable"):
            return sdk.MarketUnavailableError(f"MTurk failed: {message} ({code})")
        return RefusedError(code, message)
