"""Who may take a study: the requester's filters, and the group of those who are kept out."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property

from crowdpilot import sdk
from crowdpilot_adapters.prolific.account import Account
from crowdpilot_adapters.prolific.adapter import Prolific, is_id
from crowdpilot_adapters.prolific.client import Client, Json, RefusedError, harmless
from crowdpilot_adapters.prolific.records import Records

LANGUAGES, COUNTRIES = "fluent-languages", "current-country-of-residence"
APPROVAL_RATE, ALLOWED, BLOCKED = "approval_rate", "custom_allowlist", "custom_blocklist"
BLOCKED_GROUPS = "participant_group_blocklist"


class Audience:
    def __init__(
        self, options: Prolific, client: Client, account: Account, records: Records, uuid: str
    ) -> None:
        self._options, self._client, self._account = options, client, account
        self._records, self._uuid = records, uuid

    def filters(self) -> list[Json]:
        options = self._options
        selections = {
            LANGUAGES: self._choices(LANGUAGES, "languages", options.languages),
            COUNTRIES: self._choices(COUNTRIES, "countries", options.countries),
            ALLOWED: options.allow,
            BLOCKED: options.block,
            # A published study's filters are fixed, but a group's members are not.
            BLOCKED_GROUPS: [self._group()],
        }
        ours: dict[str, Json] = {
            name: {"filter_id": name, "selected_values": list(values)}
            for name, values in selections.items()
            if values
        }
        if options.approval_rate is not None:
            span = {"lower": options.approval_rate, "upper": 100}
            ours[APPROVAL_RATE] = {"filter_id": APPROVAL_RATE, "selected_range": span}
        theirs: list[Json] = []
        for each in options.filters:
            name, values = str(each["filter_id"]), each.get("selected_values")
            if name in (BLOCKED, BLOCKED_GROUPS) and name in ours and isinstance(values, list):
                ours[name]["selected_values"] += values
            else:
                theirs.append(each)
        return [*ours.values(), *theirs]

    def keep_out(self, change: sdk.Exclude) -> None:
        # A worker from imported responses may never have been on Prolific.
        if is_id(change.worker):
            self._client.send(
                "POST" if change.excluded else "DELETE",
                f"/participant-groups/{self._group()}/participants/",
                {"participant_ids": [change.worker]},
            )

    def _group(self) -> str:
        if stored := self._records.get("group"):
            return str(stored)
        # After a lost reply another is made. The first is empty, and must not clash by name.
        name = f"Crowdpilot {self._uuid} {secrets.token_hex(2)}"
        request = {"name": name, "workspace_id": self._account.workspace}
        with harmless():
            made = self._client.post("/participant-groups/", request)
        return self._records.keep_first("group", made["id"])

    @cached_property
    def _catalogue(self) -> Mapping[str, Mapping[str, str]]:
        listed = self._client.get("/filters/")["results"]
        return {each.get("filter_id"): each.get("choices") or {} for each in listed}

    def _choices(self, filter_id: str, option: str, names: Sequence[str]) -> list[str]:
        choices = self._catalogue.get(filter_id, {}) if names else {}
        ids = {text.casefold(): key for key, text in choices.items()}
        for name in names:
            if name.casefold() not in ids:
                cure = sdk.suggest(name, choices.values())
                raise RefusedError(f"Prolific has no {name!r} among its {option}. {cure}")
        return [ids[name.casefold()] for name in names]
