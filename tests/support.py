"""Writing campaigns, running them, and reading what they export."""

import csv
import json
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np

from crowdpilot import Workspace, host, sdk

CAMPAIGN = {
    "name": "test",
    "items": "items.csv",
    "question": {"prompt": "Is it so?", "show": ["text"], "options": ["yes", "no"]},
    "market": {"adapter": "mock", "reward": "0.20", "page_size": 5, "workers": 30},
    "limits": {"budget": "20.00"},
}
PERFECT_CROWD = {"skill": 1, "difficulty": 0, "spammers": 0, "drop_outs": 0, "stragglers": 0}


def merged(base, changes):
    """Lay `changes` over `base`, table by table. None removes a key."""
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return {key: value for key, value in result.items() if value is not None}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def item_rows(count):
    return [
        ["id", "text", "truth"],
        *([f"i{n}", f"Text {n}", ("yes", "no")[n % 2]] for n in range(count)),
    ]


def offering(**classes):
    """A plugin object that registers each class under its keyword."""
    hooks = {}
    for kind in host.KINDS:
        entries = [
            sdk.Entry(name, "", it) for name, it in classes.items() if issubclass(it, kind.contract)
        ]
        hooks[kind.hook] = sdk.hookimpl(lambda self, entries=entries: entries)
    return type("Offering", (), hooks)()


class Project(ExitStack):
    def __init__(self, folder, database_url):
        super().__init__()
        self.folder = folder
        self.database_url = database_url
        self.file = folder / "campaign.toml"
        self.document = CAMPAIGN
        self.plugins = []
        self.items(20)

    def items(self, rows):
        write_csv(self.folder / "items.csv", item_rows(rows) if isinstance(rows, int) else rows)

    def install(self, **classes):
        self.plugins = [offering(**classes)]

    def workspace(self):
        """Each has its own caches, as another process would."""
        return self.enter_context(Workspace(self.database_url, plugins=self.plugins))

    def write(self, **changes):
        self.document = merged(self.document, changes)
        lines = (f"{key} = {toml(value)}\n" for key, value in self.document.items())
        self.file.write_text("".join(lines), encoding="utf-8")
        return self.file

    def load(self, live=False, **changes):
        return self.workspace().load(self.write(**changes), live=live)

    def start(self, pilot=None, **changes):
        campaign = self.load(**changes)
        campaign.start(pilot=pilot)
        return campaign

    def run(self, pilot=None, **changes):
        campaign = self.start(pilot, **changes)
        finish(campaign)
        return campaign

    def export(self, campaign):
        out = self.folder / "out"
        campaign.export(out)
        return SimpleNamespace(**{path.stem: read_csv(path) for path in out.glob("*.csv")})


def step_until(campaign, condition):
    for _ in range(3000):
        if condition(status := campaign.step()):
            return status
    raise AssertionError(f"still waiting at {status}")


def finish(campaign):
    return step_until(campaign, lambda status: not status.busy)


def runtime_of(campaign):
    return campaign._runtime()


def statement_of(campaign):
    return runtime_of(campaign).market.statement()


def command(*arguments):
    return [sys.executable, "-m", "crowdpilot", *map(str, arguments)]


def cli(*arguments, expect=0):
    done = subprocess.run(
        command(*arguments), capture_output=True, stdin=subprocess.DEVNULL, text=True, timeout=180
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr or expect == 1
    return done


def evidence_of(votes, classes=2, questions=None, gold=None):
    """`votes` are (question, worker, label) numbers."""
    rows, workers, labels = np.array(votes, np.int64).reshape(-1, 3).T
    return sdk.Evidence(
        questions=np.arange(questions or rows.max(initial=0) + 1),
        rows=rows,
        workers=workers,
        labels=labels,
        classes=list(range(classes)),
        worker_count=int(workers.max(initial=-1)) + 1,
        gold=None if gold is None else np.array(gold),
    )
