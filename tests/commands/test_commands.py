"""The real commands, each in a process of its own."""

import json
import signal
import subprocess
import sys

import pytest

from tests.servers import free_port, wait_until
from tests.support import cli, command, read_csv, statement_of, write_csv


def status_of(name):
    return json.loads(cli("status", name, "--json").stdout)


def test_the_demo_says_that_its_crowd_is_simulated_and_leaves_nothing(tmp_path):
    output = cli("demo").stdout
    assert "The crowd is simulated" in output
    baseline, ours = (
        line.split()[-4:]
        for line in output.splitlines()
        if line.startswith(("Five votes", "Crowdpilot"))
    )
    assert float(ours[1]) <= 0.6 * float(baseline[1])
    assert float(ours[3].rstrip("%")) > float(baseline[3].rstrip("%")) - 2
    assert list(tmp_path.iterdir()) == []


def test_a_newcomers_first_campaign(tmp_path):
    cli("init", "first")
    assert "3,000 responses" in cli("check", "first/campaign.toml").stdout
    assert "The pilot is complete" in cli("run", "first/campaign.toml", "--pilot", 30).stdout
    assert "10.00" in cli("limits", "first", "--budget", "10.00").stdout
    assert "budget cannot pay" in cli("run", "first/campaign.toml", "--out", "results").stdout

    status = status_of("first")
    assert (
        status
        | {
            "state": "done",
            "items": 1000,
            "budget_cents": 1000,
            "spent_cents": 984,
            "reserved_cents": 0,
        }
        == status
    )
    answers, responses = (
        read_csv(tmp_path / "results" / name) for name in ("answers.csv", "responses.csv")
    )
    assert (list(answers[0])[:4], len(answers)) == (
        ["item", "answer", "confidence", "responses"],
        1000,
    )
    assert (list(responses[0])[:3], len(responses)) == (
        ["item", "worker", "label"],
        status["responses"],
    )
    cli("export", "first", "--out", "again")
    for name in ("answers.csv", "responses.csv", "workers.csv", "ledger.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (
            tmp_path / "results" / name
        ).read_bytes()

    assert "agree" in cli("audit", "first").stdout
    assert "belief" in cli("explain", "first", "r1").stdout
    assert "first" in cli("list").stdout
    assert "Did you mean 'first'" in cli("status", "frist", expect=2).stderr
    assert "already exists" in cli("init", "first", expect=2).stderr


def test_plugins_are_listed_without_importing_them():
    script = "import sys; from crowdpilot.host import Host; Host().catalogue(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy", "celery", "sqlalchemy"}.intersection(modules)
    listed = json.loads(cli("plugins", "--json").stdout)
    assert {tuple(each) for each in listed} == {("kind", "name", "summary")}
    assert len({each["kind"] for each in listed}) == 6


def test_aggregate_needs_no_campaign(tmp_path):
    rows = [
        ("item", "worker", "label"),
        ("1", "a", "👩‍👧"),
        ("1", "b", "👩‍👧"),
        ("1", "c", "no"),
        ("2", "a", ""),
    ]
    cli(
        "aggregate", write_csv(tmp_path / "votes.csv", rows), "--method", "majority", "--out", "out"
    )
    assert [
        (row["answer"], row["responses"]) for row in read_csv(tmp_path / "out/answers.csv")
    ] == [("👩‍👧", "3"), ("", "0")]
    assert [row["worker"] for row in read_csv(tmp_path / "out/workers.csv")] == ["a", "b", "c"]
    assert not (tmp_path / ".crowdpilot").exists()


def test_bad_input_exits_2_with_a_message(local, monkeypatch):
    file = local.write()
    assert (
        "Did you mean 'majority'"
        in cli("aggregate", "x.csv", "--method", "majorty", expect=2).stderr
    )
    assert "nowhere.toml" in cli("run", "nowhere.toml", expect=2).stderr
    assert "not a folder" in cli("run", file, "--out", "items.csv", expect=2).stderr
    monkeypatch.setenv("CROWDPILOT_BROKER_URL", f"redis://127.0.0.1:{free_port()}")
    assert "CROWDPILOT_BROKER_URL" in cli("run", file, expect=2).stderr
    assert status_of("test")["spent_cents"] == 0
    monkeypatch.setenv(
        "CROWDPILOT_DATABASE_URL", f"postgresql://me:secret@127.0.0.1:{free_port()}/x"
    )
    assert "secret" not in cli("list", expect=2).stderr


def test_users_text_is_not_markup_or_terminal_codes(local):
    local.items([["text"], ["[bold]x[/oops] \x1b[2J"]])
    assert r"[bold]x[/oops] \x1b[2J" in cli("check", local.write()).stdout


@pytest.fixture
def long_campaign(local):
    local.items(6000)
    return local.write(limits={"budget": "600.00"}, market={"page_size": 10})


def start_and_wait_for_progress(local, *arguments):
    campaign = local.load()
    before = campaign.status().responses
    process = subprocess.Popen(
        command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    local.callback(process.kill)
    wait_until(lambda: campaign.status().responses > before)
    return process, campaign


def test_ctrl_c_and_kills_lose_nothing_and_the_same_command_resumes(local, long_campaign):
    process, campaign = start_and_wait_for_progress(local, "run", long_campaign)
    process.send_signal(signal.SIGINT)
    assert "The same command resumes" in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    for _ in range(3):
        process, _ = start_and_wait_for_progress(local, "run", long_campaign)
        process.kill()
        process.communicate()
    cli("run", long_campaign)
    assert campaign.status().spent_cents == sum(
        charge.cents for charge in statement_of(campaign).charges
    )
    assert (campaign.status().state, campaign.audit().problems) == ("done", [])


def test_pause_resume_and_cancel_from_another_terminal(local, long_campaign):
    process, campaign = start_and_wait_for_progress(local, "run", long_campaign)
    assert "paused" in cli("pause", "test").stdout
    assert "The requester paused it" in process.communicate(timeout=60)[0]
    assert (process.returncode, campaign.status().reserved_cents) == (1, 0)

    process, _ = start_and_wait_for_progress(local, "resume", "test")
    process.kill()
    process.communicate()
    assert "cancelled" in cli("cancel", "test").stdout
    assert (statement_of(campaign).open_postings, campaign.audit().problems) == ([], [])


def test_run_on_redis_and_postgresql(local, redis_url, postgres_url, monkeypatch):
    cli("run", local.write(), "--out", "in-process")
    monkeypatch.setenv("CROWDPILOT_DATABASE_URL", postgres_url)
    monkeypatch.setenv("CROWDPILOT_BROKER_URL", redis_url)
    cli("run", local.file, "--out", "on-servers")
    cli("audit", "test")
    assert read_csv(local.folder / "on-servers/answers.csv") == read_csv(
        local.folder / "in-process/answers.csv"
    )


def test_separate_celery_workers_carry_a_campaign(local, redis_url, postgres_url, monkeypatch):
    monkeypatch.setenv("CROWDPILOT_DATABASE_URL", postgres_url)
    monkeypatch.setenv("CROWDPILOT_BROKER_URL", redis_url)
    campaign = local.start()
    celery = [
        sys.executable,
        "-m",
        "celery",
        "--app",
        "crowdpilot.tasks",
        "worker",
        "--beat",
        "--concurrency",
        "2",
    ]
    with subprocess.Popen(celery, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as fleet:
        try:
            wait_until(lambda: campaign.status().state == "done")
        finally:
            fleet.terminate()
    assert campaign.audit().ok


def true_accuracy(answers_file, truth_file):
    truth = {row["item"]: row["label"] for row in read_csv(truth_file)}
    return sum(row["answer"] == truth[row["item"]] for row in read_csv(answers_file)) / len(truth)


def test_three_replayed_votes_beat_five_and_a_majority_by_replay_and_by_run(local, recordings):
    responses, truth = recordings / "rte/responses.csv", recordings / "rte/truth.csv"
    cli(
        "replay",
        responses,
        "--votes-per-item",
        3,
        "--market",
        "posted",
        "--seed",
        1,
        "--truth",
        truth,
        "--out",
        "replayed",
    )
    assert len(read_csv(local.folder / "replayed/responses.csv")) == 2400
    assert true_accuracy(local.folder / "replayed/answers.csv", truth) > 0.85

    local.items(
        [["id"], *([item] for item in dict.fromkeys(row["item"] for row in read_csv(responses)))]
    )
    market = {"adapter": "replay", "responses": str(responses), "reward": None, "workers": None}
    question = {"show": [], "options": ["0", "1"]}
    cli(
        "run",
        local.write(
            seed=1, market=market, question=question, limits={"budget": None, "responses": 2400}
        ),
    )
    assert read_csv(local.folder / "out/answers.csv") == read_csv(
        local.folder / "replayed/answers.csv"
    )
