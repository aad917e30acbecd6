"""Commands that leave the stored campaigns alone."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import Out, Responses

app = typer.Typer()

Plugin = Annotated[str | None, typer.Option(metavar="NAME", help="See `crowdpilot plugins`.")]


class MarketKind(StrEnum):
    POSTED = "posted"
    HOSTED = "hosted"


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the results here.")] = None,
) -> None:
    """Run a whole campaign on a simulated crowd, beside five fixed votes."""
    from crowdpilot.api.offline import scratch_workspace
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
    answer: Annotated[
        str | None, typer.Option(metavar="FIELD", help="In MTurk batch results, the field to use.")
    ] = None,
    out: Out = Path("out"),
) -> None:
    """Turn a file of responses into answers, with no campaign."""
    results = crowdpilot.aggregate(responses, method=method, answer=answer, out=out)
    counted = sum(worker.responses for worker in results.workers)
    display.say(
        f"{len(results.answers):,} answers from {counted:,} responses by "
        f"{len(results.workers):,} workers. "
        f"Expected accuracy {display.percent(results.expected_accuracy)}. The results are in {out}."
    )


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
    out: Out = Path("out"),
) -> None:
    """Run a campaign on recorded responses."""
    chosen = {"controller": controller, "aggregator": aggregator}
    with display.progress(resumable=False) as watch:
        summary = crowdpilot.replay(
            responses,
            votes_per_item=votes_per_item,
            market=market.value,
            seed=seed,
            truth=truth,
            out=out,
            tables={table: name for table, name in chosen.items() if name},
            watch=watch,
        )
    display.show_summary(summary, out)
    raise typer.Exit(0 if summary.succeeded else 1)
