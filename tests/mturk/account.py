"""A sandbox's own books, read through boto3 as any requester could."""

import subprocess
from contextlib import contextmanager
from decimal import Decimal

import boto3
from botocore.config import Config
from botocore.exceptions import ConnectionClosedError

from tests.support import command

OPENING_CENTS = 1_000_000
TERMS = {"adapter": "mturk", "workers": None}


def client(url=None, service="mturk"):
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    config = Config(retries={"total_max_attempts": 1})
    return boto3.client(service, "us-east-1", endpoint_url=url, config=config, **keys)


class Account:
    def __init__(self, url=None):
        self.client = client(url)

    def call(self, operation, **request):
        """Reads only, so the sandbox's faults are simply waited out."""
        for _ in range(40):
            try:
                return getattr(self.client, operation)(**request)
            except (self.client.exceptions.ClientError, ConnectionClosedError) as error:
                failure = error
        raise failure

    def listing(self, operation, field, **request):
        rows = []
        while page := (reply := self.call(operation, MaxResults=100, **request)).get(field):
            rows += page
            request["NextToken"] = reply["NextToken"]
        return rows

    def hits(self):
        return self.listing("list_hits", "HITs")

    def assignments(self):
        listings = (
            self.listing("list_assignments_for_hit", "Assignments", HITId=hit["HITId"])
            for hit in self.hits()
        )
        return [each for listing in listings for each in listing]

    def spent_cents(self):
        return OPENING_CENTS - int(
            100 * Decimal(self.call("get_account_balance")["AvailableBalance"])
        )

    def check_against(self, status):
        hits = self.hits()
        assert self.spent_cents() == status.spent_cents <= status.budget_cents
        assert {each["AssignmentStatus"] for each in self.assignments()} <= {"Approved"}
        assert len({hit["RequesterAnnotation"] for hit in hits}) == len(hits)
        assert {hit["HITStatus"] for hit in hits} <= {"Reviewable", "Reviewing"}
        assert (status.reserved_cents, status.owed_cents) == (0, 0)


@contextmanager
def sandbox_process(*options):
    with subprocess.Popen(
        command("sandbox", "--port", 0, *options), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()
