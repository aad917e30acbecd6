"""Participants who come to the work site over HTTP, and see only its HTML."""

from dataclasses import dataclass
from random import Random

import httpx

from crowdpilot import sdk
from crowdpilot_adapters.mturk.sandbox.crowd import SimulatedWorker, fill
from crowdpilot_adapters.mturk.sandbox.forms import read_form
from crowdpilot_adapters.prolific.fake.crowd import Progress
from crowdpilot_adapters.prolific.fake.platform import Participant

#: Beta parameters of the chance of picking the true option.
_ACCURACY_SHAPE = 17, 3
_REMARKS = "-flag", "-comment"


class WebVisitor:
    def __init__(self, seed: int = 0) -> None:
        self._seed, self._random = seed, Random(f"forms {seed}")
        self._session = httpx.Client(trust_env=False, timeout=30)

    def __call__(self, participant: Participant, link: str) -> Progress:
        # The link is whatever a study named, and a fake must reach nothing beyond this machine.
        if not sdk.is_loopback(link):
            return lambda: False
        accuracy = Random(f"{self._seed} {participant.id}").betavariate(*_ACCURACY_SHAPE)
        tab = _Tab(self._session, link, SimulatedWorker(participant.id, accuracy), self._random)
        return tab.go_on


@dataclass
class _Tab:
    session: httpx.Client
    link: str
    worker: SimulatedWorker
    random: Random
    html: str = ""

    def go_on(self) -> bool | None:
        """One screen at a time."""
        try:
            reply = (
                self.session.post(self.link, data=self._filled())
                if self.html
                else self.session.get(self.link)
            )
        except httpx.HTTPError:
            return False
        if not reply.is_success:
            return False
        self.html = reply.text
        return True if 'class="code"' in self.html else None

    def _filled(self) -> dict[str, list[str]]:
        filled: dict[str, list[str]] = {}
        for control in read_form(self.html).controls:
            if control.name == "agree":
                filled[control.name] = control.values
            elif not control.name.endswith(_REMARKS):
                filled.setdefault(control.name, []).extend(fill(self.worker, control, self.random))
        return filled
