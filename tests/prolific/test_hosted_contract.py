import time

import pytest

from crowdpilot.testing import AdapterContract
from crowdpilot_adapters.prolific.fake.crowd import Crowd, DirectVisitor
from tests.prolific.fakes import first_options


class TestHostedMock(AdapterContract):
    @pytest.fixture
    def market(self):
        return {"adapter": "mock", "mode": "hosted", "workers": 8, "deduplicates": False}


class TestProlific(AdapterContract):
    @pytest.fixture
    def market(self, fake):
        self.crowd = Crowd(fake.platform, size=12)
        self.crowd.lapses = {}
        return {"adapter": "prolific", "endpoint_url": fake.url}

    def work(self, rig):
        self.crowd.step(DirectVisitor(rig.runtime.market, rig.site, time.time, first_options), 5)
