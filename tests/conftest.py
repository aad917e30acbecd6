import gc
import os
import shutil
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from crowdpilot.store import database
from tests import servers
from tests.support import Project
from tests.web.people import Person

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# As the command does. With every test module loaded, each collection is slow.
gc.set_threshold(200_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, as tests also wait for servers and browsers."""
    return min(os.cpu_count() + 1, 8)


def pytest_addoption(parser):
    parser.addoption("--schedules", type=int, default=200, help="how many fault schedules to run")
    parser.addoption("--first-schedule", type=int, default=0, help="the seed of the first")
    parser.addoption("--screenshots", metavar="DIR", help="keep pictures of the pages here")
    parser.addoption("--require-servers", action="store_true", help="fail, not skip, without them")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test can reach a developer's own campaigns or AWS account."""
    monkeypatch.delenv("CROWDPILOT_DATABASE_URL", raising=False)
    monkeypatch.delenv("CROWDPILOT_BROKER_URL", raising=False)
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_MTURK", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def unsynced():
    """No test cuts the power, so this process's commits need not wait for the disk.

    Gives the real set-up of a connection.
    """
    configure = database._configure_sqlite

    def configure_unsynced(connection, record):
        configure(connection, record)
        connection.execute("PRAGMA synchronous=OFF")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "_configure_sqlite", configure_unsynced)
        yield configure


def _need(request, program, name):
    if not program:
        stop = pytest.fail if request.config.getoption("--require-servers") else pytest.skip
        stop(f"{name} is not installed")
    return program


@pytest.fixture(scope="session")
def postgres_server(request):
    with servers.postgres(
        _need(request, servers.postgres_folder(), "PostgreSQL"), durable=False
    ) as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def redis_url(request):
    with servers.redis(_need(request, shutil.which("redis-server"), "Redis")) as url:
        yield url


@pytest.fixture
def open_browser(request):
    """Starts a headless Chromium of its own at each call."""
    programs = [_need(request, shutil.which(name), name) for name in ("chromium", "chromedriver")]
    with ExitStack() as stack:
        yield lambda **screen: stack.enter_context(servers.chromium(*programs, **screen))


@pytest.fixture
def browser(open_browser):
    return open_browser()


@pytest.fixture
def person(open_browser, request):
    folder = request.config.getoption("--screenshots")
    return lambda link, **screen: Person(open_browser(**screen), link, folder and Path(folder))


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def project(database_url, tmp_path):
    """A campaign folder, on each database in turn."""
    with Project(tmp_path, database_url) as made:
        yield made


@pytest.fixture
def local(tmp_path):
    """A campaign folder on the default database, for what does not depend on the store."""
    with Project(tmp_path, None) as made:
        yield made


@pytest.fixture
def recordings():
    folder = Path(__file__).parents[2] / "shared" / "data" / "choice"
    if not folder.exists():
        pytest.skip("the recorded crowd data is not beside this checkout")
    return folder
