"""Commands that leave the stored campaigns alone."""

import tomllib
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import AsJson, Out, Responses

app = typer.Typer()

Plugin = Annotated[str | None, typer.Option(metavar="NAME", help="See `crowdpilot plugins`.")]


Options = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="An option of the method or kind.")
]
Items = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The items, for features or predictions.")
]
Field = Annotated[
    str | None, typer.Option(metavar="FIELD", help="In MTurk batch results, the field to use.")
]

_REPLAY_TABLES = ("controller", "aggregator", "router", "policy", "goal", "trust")


class MarketKind(StrEnum):
    POSTED = "posted"
    HOSTED = "hosted"


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the results here.")] = None,
) -> None:
    """Run a whole campaign on a simulated crowd, beside five fixed votes."""
    from crowdpilot.api.replaying import scratch_workspace
    from crowdpilot.campaign.draft import draft_from
    from crowdpilot.campaign.spec import read_document
    from crowdpilot.starter import write_starter

    display.say(
        "Which of 1,000 made-up reviews are positive? The crowd is simulated; no money is spent."
    )
    with scratch_workspace() as (workspace, folder):
        file = write_starter(folder, "demo")
        five_votes = read_document(file) | {
            "name": "five-votes",
            "limits": {"budget": "1000.00"},
            "controller": {"name": "fixed", "votes": 5},
            "aggregator": {"name": "majority"},
        }
        campaign = workspace.load(file)
        with display.progress(resumable=False) as watch:
            baseline = workspace.load(
                draft_from(workspace.plugins, five_votes, folder, "demo")
            ).run(watch=watch)
            ours = campaign.run(out=out, watch=watch)
        hardest = max(campaign.results().answers, key=lambda answer: answer.responses)
        display.say("\nEasy reviews get a vote or two. Here is a hard one:\n")
        display.show_stories(campaign.explain(hardest.item))
    display.show_comparison({"Five votes and a majority": baseline, "Crowdpilot": ours})
    display.say("\nTo write a campaign of your own: crowdpilot init my-campaign")


@app.command()
def aggregate(
    responses: Responses,
    method: Plugin = None,
    kind: Plugin = None,
    option: Options = None,
    items: Items = None,
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Known answers: item and label.")
    ] = None,
    earlier_workers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A workers.csv to start skills from.")
    ] = None,
    subjective: Annotated[
        bool, typer.Option("--subjective", help="Keep disagreement: weigh all workers alike.")
    ] = False,
    answer: Field = None,
    out: Out = Path("out"),
) -> None:
    """Turn a file of responses into answers, with no campaign."""
    results = crowdpilot.aggregate(
        responses,
        method=method,
        kind=kind,
        options=_read_options(option),
        items=items,
        gold=gold,
        earlier_workers=earlier_workers,
        subjective=subjective,
        answer=answer,
        out=out,
    )
    counted = sum(worker.responses for worker in results.workers)
    display.say(
        f"{len(results.answers):,} answers from {counted:,} responses by "
        f"{len(results.workers):,} workers. "
        f"Expected accuracy {display.percent(results.expected_accuracy)}. The results are in {out}."
    )
    if results.left_out:
        display.say(
            f"{results.left_out:,} row(s) were left out: empty labels, and each worker's repeats "
            "on an item."
        )


@app.command()
def compare(
    responses: Responses,
    truth: Annotated[Path, typer.Option(metavar="FILE", help="Item and label.")],
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these. Repeat it.")
    ] = None,
    kind: Plugin = None,
    option: Options = None,
    items: Items = None,
    gold: Annotated[
        float, typer.Option(metavar="SHARE", help="Tell them this much of the truth.")
    ] = 0,
    noise: Annotated[
        float, typer.Option(metavar="SHARE", help="Make this many responses random.")
    ] = 0,
    votes: Annotated[
        int | None, typer.Option(metavar="N", help="Keep N responses an item.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0)] = 0,
    answer: Field = None,
    as_json: AsJson = False,
) -> None:
    """Score every method that applies: accuracy, calibration and time."""
    with display.waiting() as watch:
        scores = crowdpilot.compare(
            responses,
            truth,
            kind=kind,
            methods=method or (),
            options=_read_options(option),
            items=items,
            gold=gold,
            noise=noise,
            votes=votes,
            seed=seed,
            answer=answer,
            watch=watch,
        )
    if as_json:
        display.show_json([asdict(each) for each in scores])
    else:
        display.show_scores(scores)


@app.command()
def replay(
    responses: Responses,
    votes_per_item: Annotated[
        float, typer.Option(metavar="X", help="The budget is X × items responses.")
    ],
    market: MarketKind = MarketKind.POSTED,
    seed: Annotated[int, typer.Option(metavar="N", min=0)] = 0,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Item and label, for scoring only.")
    ] = None,
    controller: Plugin = None,
    aggregator: Plugin = None,
    router: Plugin = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE.KEY=VALUE", help="As in a campaign file: goal.accuracy=0.9."),
    ] = None,
    items: Items = None,
    out: Out = Path("out"),
) -> None:
    """Run a campaign on recorded responses."""
    chosen = {"controller": controller, "aggregator": aggregator, "router": router}
    tables: dict[str, dict[str, object]] = {
        it: {"name": name} for it, name in chosen.items() if name
    }
    for path, value in _read_options(option).items():
        table, _, key = path.partition(".")
        if table not in _REPLAY_TABLES or not key:
            raise crowdpilot.InputError(
                f"--option {path!r} must start with its table, as in goal.accuracy. "
                f"The tables are {', '.join(_REPLAY_TABLES)}."
            )
        tables.setdefault(table, {})[key] = value
    with display.progress(resumable=False) as watch:
        summary = crowdpilot.replay(
            responses,
            votes_per_item=votes_per_item,
            market=market.value,
            seed=seed,
            truth=truth,
            out=out,
            items=items,
            tables=tables,
            watch=watch,
        )
    display.show_summary(summary, out)
    raise typer.Exit(0 if summary.succeeded else 1)


def _read_options(given: list[str] | None) -> dict[str, object]:
    """A value is TOML, as in a campaign file, or else plain text."""
    options: dict[str, object] = {}
    for each in given or ():
        key, equals, text = each.partition("=")
        if not equals:
            raise crowdpilot.InputError(f"--option {each!r} has no value. Write it like KEY=VALUE.")
        try:
            options[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            options[key.strip()] = text.strip()
    return options
