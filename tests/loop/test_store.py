from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from crowdpilot import InputError
from crowdpilot.loop.tick import tick
from crowdpilot.store import lease, ledger, tables
from crowdpilot.store.books import open_books
from crowdpilot.store.database import SCHEMA_VERSION, Database
from crowdpilot.store.migrations import config_for
from tests.support import finish, runtime_of, statement_of


@pytest.fixture
def database(project):
    return project.workspace().engine.database


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_add_up_to_the_schema(database):
    with database.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": "crowdpilot_version"}
        )
        # SQLite does not report the direction of an index's columns.
        unseen = "open_asks" if database.is_sqlite else None
        differences = compare_metadata(context, tables.metadata)
        assert [each for each in differences if getattr(each[1], "name", "") != unseen] == []
        assert (
            ScriptDirectory.from_config(config_for(connection)).get_current_head() == SCHEMA_VERSION
        )


def test_a_newer_schema_is_refused(database, database_url):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE crowdpilot_version SET version_num = '99'"))
    with pytest.raises(InputError, match="newer Crowdpilot"):
        Database(database_url)


def test_sqlite_commits_are_durable(local, unsynced, monkeypatch):
    monkeypatch.setattr("crowdpilot.store.database._configure_sqlite", unsynced)
    with local.workspace().engine.database.read() as connection:
        settings = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar()
            for name in ("journal_mode", "synchronous")
        ]
    assert settings == ["wal", 2]


@pytest.mark.parametrize(
    "statement", [tables.ledger.delete(), tables.ledger.update().values(spent_cents=0)]
)
def test_the_ledger_cannot_be_rewritten(project, database, statement):
    project.run(limits={"budget": "0.24"})
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), database.write() as connection:
        connection.execute(statement)


def test_racing_reservations_stop_at_the_budget(project):
    campaign = project.load(limits={"budget": "1.00"})
    engine = runtime_of(campaign).engine

    def reserve(number):
        with engine.change(campaign.id, 0) as change:
            return ledger.reserve(change, {f"posting-{number}": 30})

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(reserve, range(16))) == 3
    assert campaign.status().reserved_cents == 90


def test_budgets_past_32_bits_are_kept(project):
    assert project.load(limits={"budget": "90000000.00"}).status().budget_cents == 9_000_000_000


def test_books_are_private_ordered_and_atomic(database):
    with open_books(database, 1) as books:
        books.put({"a/B": 1, "a/a": [2], "a/_": {"x": 3}, "ab": 4})
    with pytest.raises(ZeroDivisionError), open_books(database, 1) as books:
        books.put({"a/B": books.delete(["a/a"]) or 1 / 0})
    with open_books(database, 1) as books:
        assert list(books.scan("a/").items()) == [("a/B", 1), ("a/_", {"x": 3}), ("a/a", [2])]
        assert books.scan("a/", after="a/B", limit=1) == {"a/_": {"x": 3}}
    with open_books(database, 2) as books:
        assert books.get(["ab"]) == {}


def test_a_held_lease_keeps_other_runners_out_until_it_lapses(project):
    campaign = project.start()
    engine = runtime_of(campaign).engine
    with engine.change(campaign.id, 0) as change:
        fence = lease.take(change, engine.wall())
    assert not tick(engine, campaign.id)
    assert lease.due(engine.database, engine.wall()) == []

    later = engine.wall() + lease.LEASE_SECONDS + 1
    engine.wall = lambda: later
    assert tick(engine, campaign.id)
    with pytest.raises(lease.LeaseLostError), engine.change(campaign.id, 0) as change:
        lease.keep(change, fence, later)


def test_a_repeated_task_does_nothing(project):
    campaign = project.start()
    engine = runtime_of(campaign).engine
    ((_, fence),) = lease.due(engine.database, engine.wall())
    assert [tick(engine, campaign.id, fence) for _ in range(2)] == [True, False]


def test_several_runners_at_once_end_as_one_would(project):
    alone = project.run(name="alone")
    project.start(name="shared")
    runners = [project.workspace().campaign("shared") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(finish, runners))
    assert runners[0].audit().ok
    assert runners[0].results().answers == alone.results().answers
    assert len(statement_of(runners[0]).charges) == len(statement_of(alone).charges)


def test_an_idle_tick_reads_no_questions_items_or_responses(project, monkeypatch):
    project.items(200)
    campaign = project.start()
    monkeypatch.setattr(runtime_of(campaign).market, "advance", lambda site: None)
    campaign.step()
    statements = []
    engine = runtime_of(campaign).engine.database.engine
    sa.event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert campaign.step().pending
    assert not [
        each
        for each in statements
        for table in ("question", "item", "response")
        if f"FROM {table}" in each
    ]
