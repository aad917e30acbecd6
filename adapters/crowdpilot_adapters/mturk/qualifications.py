"""Keeping workers from HITs by qualification. A block would count against their account."""

from crowdpilot import sdk
from crowdpilot_adapters.mturk.client import Client, RefusedError, ignoring
from crowdpilot_adapters.mturk.records import Records

#: Held by workers who are out of the whole campaign. Every other is named for a posting.
LIMIT = "limit"
_PREFIX = "qualification/"
_DESCRIPTION = "Marks work that you have already done for us. It is no judgement of its quality."


class Qualifications:
    def __init__(self, client: Client, records: Records, campaign_uuid: str) -> None:
        self._client = client
        self._records = records
        self._uuid = campaign_uuid

    def id_of(self, purpose: str) -> str:
        """Create it if need be. Names are unique, so racing runners end up with one."""
        if known := self._records.get(_PREFIX + purpose):
            return str(known)
        name = f"Crowdpilot {self._uuid} {purpose.removeprefix(self._uuid).lstrip('-')}"
        try:
            made = self._client.call(
                "create_qualification_type",
                Name=name,
                Description=_DESCRIPTION,
                QualificationTypeStatus="Active",
            )["QualificationType"]
        except RefusedError as error:
            if not error.says("AlreadyExists|alreadycreated"):
                raise
            found = self._client.listing(
                "list_qualification_types",
                "QualificationTypes",
                Query=name,
                MustBeRequestable=False,
                MustBeOwnedByCaller=True,
            )
            if not (made := next((each for each in found if each["Name"] == name), None)):
                raise sdk.MarketUnavailableError(
                    "MTurk does not list a new qualification yet."
                ) from None
        self._records.put(_PREFIX + purpose, made["QualificationTypeId"])
        return str(made["QualificationTypeId"])

    def grant(self, qualification: str, worker: str) -> None:
        # An imported name can look like an id. Someone MTurk does not know needs no bar.
        with ignoring("WorkerDoesNotExist|InvalidWorker"):
            self._client.call(
                "associate_qualification_with_worker",
                QualificationTypeId=qualification,
                WorkerId=worker,
                IntegerValue=1,
                SendNotification=False,
            )

    def revoke(self, qualification: str, worker: str) -> None:
        with ignoring("DoesNotExist|InvalidQualificationState"):
            self._client.call(
                "disassociate_qualification_from_worker",
                QualificationTypeId=qualification,
                WorkerId=worker,
            )

    def delete_some(self, most: int) -> bool:
        """Delete those of single postings, and return whether none is left.

        The campaign's own stays: a campaign can be reopened, and a deleted name is taken for days.
        """
        spent = [each for each in self._records.all(_PREFIX).items() if each[0] != LIMIT]
        for purpose, qualification in spent[:most]:
            with ignoring("DoesNotExist|InvalidQualificationTypeState"):
                self._client.read("delete_qualification_type", QualificationTypeId=qualification)
            self._records.forget([_PREFIX + purpose])
        return len(spent) <= most
