import threading

import pytest

from crowdpilot_adapters.mturk.sandbox.marketplace import Marketplace
from crowdpilot_adapters.mturk.sandbox.moto.messaging import deliver
from crowdpilot_adapters.mturk.sandbox.server import Server
from tests.sandbox.requester import client


@pytest.fixture
def market(request):
    return request.getfixturevalue("mturk_sandbox")


@pytest.fixture
def mturk(market):
    return client()


@pytest.fixture
def server():
    with Server(Marketplace(deliver=deliver)) as started:
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()
