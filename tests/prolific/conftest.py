import pytest

from tests.prolific.fakes import Scene, checked_fake


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.delenv("PROLIFIC_API_TOKEN", raising=False)
    with checked_fake() as server:
        yield server


@pytest.fixture
def scene(local, fake):
    return Scene(local, fake)
