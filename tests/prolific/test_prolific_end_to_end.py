"""Over real HTTP: a person in a browser, and the manual's example on the fake's own crowd."""

import shutil
import subprocess
from pathlib import Path

from crowdpilot import Workspace
from crowdpilot.web.server import Server
from tests.prolific.fakes import TERMS
from tests.support import command, finish

EXAMPLE = Path(__file__).parents[2] / "examples" / "prolific"


def test_a_participant_goes_from_the_study_link_to_the_completion_code(local, fake, person):
    local.items(2)
    workspace = local.workspace()
    file = local.write(
        market={**TERMS, "endpoint_url": fake.url, "completion_code": "BIRDS7"},
        controller={"name": "fixed", "votes": 1},
        aggregator={"name": "majority"},
    )
    campaign = workspace.load(file)
    with Server(workspace, campaign, port=0):
        campaign.start()
        campaign.step()
        ada = person(fake.url)
        ada.sees("0.70 USD")
        ada.click("Take part")
        ada.click("Start")
        ada.sees("Text 1")
        ada.click("yes", within="section:nth-of-type(1)")
        ada.click("no", within="section:nth-of-type(2)")
        ada.leaves_page_by(ada.all("#submit")[0].click)
        ada.sees("BIRDS7")
        ada.looks_right("prolific-code")
        ada.all("a.primary")[0].click()
        ada.sees("Your submission is awaiting review")
        assert finish(campaign).state == "done"
    (submission,) = fake.platform.submissions.values()
    assert (submission.status, submission.code) == ("APPROVED", "BIRDS7")
    assert [each.answer for each in campaign.results().answers] == ["yes", "no"]
    assert [each.worker for each in campaign.workers()] == [submission.participant]
    assert campaign.audit().problems == []


def test_the_example_runs_on_the_fake_command(tmp_path):
    file = shutil.copytree(EXAMPLE, tmp_path / "example") / "campaign.toml"
    arguments = command("fake-prolific", "--port", 0, "--crowd", 200)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            file.write_text(file.read_text().replace("http://127.0.0.1:8600", url))
            with Workspace() as workspace:
                campaign = workspace.load(file)
                with Server(workspace, campaign, port=0) as server:
                    campaign.start(pilot=20)
                    server.follow()
                status = campaign.status()
                assert status.reason.startswith("The pilot is complete")
                assert status.responses >= 40
                assert campaign.audit().problems == []
        finally:
            process.kill()
