import pytest

from crowdpilot.testing import AdapterContract
from crowdpilot_adapters.mturk.sandbox.crowd import Crowd


class TestMock(AdapterContract):
    @pytest.fixture(params=[True, False], ids=["deduplicating", "literal"])
    def market(self, request):
        return {"adapter": "mock", "workers": 8, "deduplicates": request.param}


class TestMTurk(AdapterContract):
    @pytest.fixture
    def market(self, mturk_sandbox):
        self.crowd = Crowd(mturk_sandbox, workers=8)
        return {"adapter": "mturk"}

    def work(self, rig):
        self.crowd.step(5)
