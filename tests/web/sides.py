"""A workflow that asks one of each sort of question, with a page for each sort."""

from crowdpilot import sdk
from crowdpilot_plugins.questions.sides import side_cells
from tests.web.visitors import draw_shapes

DRAFT = "A <b>red</b> disc & so on.\nIt lies </textarea> on cream paper."
CAPTIONS = [DRAFT, "A red disc on cream paper, a little to the left of the middle.", "A shape 🙂"]
QUESTION = {
    "kind": "transcript",
    "prompt": "Describe this picture.",
    "options": None,
    "show": ["file"],
    "media": {"file": "image"},
}


class Sampler(sdk.Workflow):
    spans_items = True
    rewards: dict[str, str] = {}  # noqa: RUF012

    def templates(self, given):
        edit = {"prompt": "Improve this.", "show": ["file", "draft"], "start_from": "draft"}
        tables = {
            "edit": {**given["answer"], **edit},
            "ballot": {"kind": "ballot", "prompt": "Which is better?", "compare": ["caption"]},
            "order": {
                "kind": "order",
                "prompt": "Put the roundest first.",
                "compare": ["file"],
                "media": {"file": "image"},
            },
        }
        return tables | {name: tables[name] | {"reward": it} for name, it in self.rewards.items()}

    def advance(self, bench):
        first, second, *_ = bench.items
        for item in first, second:
            bench.ask(bench.task(item, "edit", "0"), 1, "-", value=3, cells={"draft": DRAFT})
        for key in "12":
            cells = side_cells([{"caption": CAPTIONS[it]} for it in (0, int(key))], ["caption"])
            bench.ask(bench.task(first, "ballot", key), 1, "-", value=2, cells=cells)
        cells = side_cells(bench.review.read_items(bench.items), ["file"])
        bench.ask(bench.task(first, "order", "0"), 1, "-", cells=cells)

    def conclude(self, bench):
        edited = [it for it in bench.tasks("edit") if it.votes]
        keys = [it.key for it in bench.review.read_items(bench.items)]
        rounded = sdk.Branch("<i>round</i>", keys[:3], [sdk.Branch("circles", keys[:2])])
        return sdk.Report(
            answers={it.item: sdk.Conclusion(it.votes[0].label) for it in edited},
            headline=f"{len(edited)} texts are edited.",
            tables={"edits": [{"item": key, "length": len(key)} for key in keys], "none": []},
            tree=sdk.Branch("all", keys[3:], [rounded]),
        )

    def narrate(self, bench, item):
        return [f"It had {len(bench.tasks(item=item))} tasks."]


def sampler(project, address=None):
    """Returns the changes to a campaign. With an `address`, the pictures are served from there."""
    folder = project.folder / "pictures"
    draw_shapes(folder, 4)
    names = sorted(str(it.relative_to(project.folder)) for it in folder.rglob("*.png"))
    project.items([["id", "file"], *([it, f"{address}/{it}" if address else it] for it in names)])
    project.install(sampler=Sampler)
    project.write(controller={"name": "sampler"})
    return {"question": QUESTION, "controller": {"name": "sampler", "votes": None}}


def responses(project, campaign):
    """By the name of its question, the labels that count."""
    found = {}
    for row in project.export(campaign).responses:
        found.setdefault(row["question"], []).append(row["label"])
    return found
