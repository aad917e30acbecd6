"""The manual names everything that exists, and its examples run."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from crowdpilot import Workspace, host
from crowdpilot.campaign import retainer, site, spec, stages, trust
from crowdpilot.cli import app
from crowdpilot.sdk.hooks import Hooks
from crowdpilot_adapters.mock.faults import Faults
from crowdpilot_adapters.mock.timed import Timing
from tests.support import cli, finish

ROOT = Path(__file__).parents[2]
PLUGIN_PAGES = [
    "prolific",
    "policies",
    "retainer",
    "catalogue",
    "controllers",
    "routers",
    "mturk",
    "work-site",
    "aggregators",
    "questions",
    "improving",
    "taxonomies",
    "ranking",
]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def unmentioned(names, text):
    return [name for name in names if not re.search(rf"`\[*{re.escape(name)}\b", text)]


def test_every_plugin_and_option_is_in_the_catalogue():
    plugins, kinds = host.Host(), {kind.name: kind for kind in host.KINDS}
    names = list(Faults.model_fields)
    for each in plugins.catalogue():
        names += [each["name"], *plugins.find(kinds[each["kind"]], each["name"], "").model_fields]
    assert (
        unmentioned(
            names,
            "".join(page(f"docs/{name}.md") for name in PLUGIN_PAGES),
        )
        == []
    )


def test_every_key_command_and_hook_is_documented():
    sections = spec.Spec, spec.QuestionSpec, spec.MarketSpec, spec.Limits, spec.GoalSpec
    keys = [key for section in sections for key in section.model_fields]
    assert unmentioned(keys, page("docs/campaign-file.md")) == []
    assert unmentioned(stages.StageSpec.model_fields, page("docs/workflows.md")) == []
    pool_keys = [*retainer.RetainerSpec.model_fields, *Timing.model_fields]
    assert unmentioned(pool_keys, page("docs/retainer.md")) == []
    assert unmentioned(trust.TrustSpec.model_fields, page("docs/trust.md")) == []
    assert unmentioned(typer.main.get_command(app).commands, page("docs/commands.md")) == []
    assert (
        unmentioned([name for name in vars(Hooks) if name[0] != "_"], page("docs/plugins.md")) == []
    )


def test_the_work_sites_keys_and_phrases_are_documented_and_its_example_loads(tmp_path):
    text = page("docs/work-site.md")
    assert unmentioned(site.SiteSpec.model_fields, text) == []
    assert [key for key, phrase in site.Words() if f"| `{key}` | {phrase} |" not in text] == []
    shutil.copytree(ROOT / "examples/shapes/pictures", tmp_path / "pictures")
    (tmp_path / "birds.toml").write_text(blocks("docs/work-site.md", "toml")[0])
    for file in ("birds.toml", ROOT / "examples/shapes/campaign.toml"):
        assert Workspace().check(file).draft.items["1.svg"] == {"file": "1.svg"}


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda it: it.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page(path)):
        content = (path.parent / target if target else path).read_text("utf-8", "replace")
        headings = re.findall(r"^#+ (.*)", content, re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings),
        ]


def test_the_readmes_commands_and_campaign_file_work(tmp_path):
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    for line in filter(lambda each: each.startswith("crowdpilot"), lines):
        cli(*shlex.split(line, comments=True)[1:])
    assert (tmp_path / "results/answers.csv").exists()
    (tmp_path / "reviews/readme.toml").write_text(blocks("README.md", "toml")[0])
    with Workspace(f"sqlite:///{tmp_path}/readme.db") as workspace:
        assert workspace.load("reviews/readme.toml").status().budget_cents == 15000


def test_the_python_example_runs(tmp_path):
    cli("init", "reviews")
    exec(blocks("docs/python.md", "python")[0], {})
    assert (tmp_path / "results/answers.csv").exists()


def test_the_examples_run():
    assert "12 of 12 questions" in cli("run", ROOT / "examples/tickets/campaign.toml").stdout
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples/own_controller.py"], text=True
    )
    assert re.fullmatch(r"\d{3} responses, \d+% right\n", output)


def test_the_stages_example_runs(tmp_path):
    shutil.copy(ROOT / "examples/stages/messages.csv", tmp_path)
    (tmp_path / "faults.toml").write_text(blocks("docs/workflows.md", "toml")[0])
    with Workspace() as workspace:
        first, second = workspace.load("faults.toml").run().status.stages
    assert first.items > second.items > 0
    assert second.responses > 0


@pytest.mark.parametrize(
    "name", ["improve", "taxonomy", "labels", "sort", "best", "idioms", "stages"]
)
def test_each_workflow_has_an_example_that_runs(name):
    with Workspace() as workspace:
        campaign = workspace.load(ROOT / "examples" / name / "campaign.toml")
        campaign.start()
        assert finish(campaign).state == "done"
        assert None not in [it.answer for it in campaign.results().answers]


def test_the_sandbox_example_passes_in_another_projects_suite(tmp_path):
    (tmp_path / "test_theirs.py").write_text(blocks("docs/sandbox.md", "python")[0])
    assert "1 passed" in subprocess.check_output(
        [sys.executable, "-m", "pytest", "test_theirs.py"], text=True
    )


def test_the_pools_examples_load(tmp_path):
    (tmp_path / "live.toml").write_text(blocks("docs/retainer.md", "toml")[0])
    for file in ("live.toml", ROOT / "examples/live/campaign.toml"):
        assert "9.00 an hour" in cli("check", file).stdout
