"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Name = Annotated[str, typer.Argument(metavar="NAME", help="The campaign's name.")]
File = Annotated[Path, typer.Argument(metavar="FILE", help="The campaign file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Detach = Annotated[bool, typer.Option("--detach", help="Leave the rest to another runner.")]
Responses = Annotated[
    Path, typer.Argument(metavar="RESPONSES", help="A table of item, worker and label.")
]
Live = Annotated[bool, typer.Option("--live", help="Allow a market that pays real money.")]
ConfirmBudget = Annotated[
    str | None, typer.Option(metavar="AMOUNT", help="With --live: the budget, to skip the prompt.")
]
Pilot = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Stop after the first N items.")
]

Host = Annotated[
    str, typer.Option(help="Where the work site listens. 0.0.0.0 opens it to your network.")
]
Port = Annotated[
    int, typer.Option(min=0, max=65534, help="The work site's port. 0 picks a free one.")
]
PublicUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The work site's address behind a tunnel or proxy."),
]
DashboardHost = Annotated[str, typer.Option(help="Where the dashboard listens.")]
DashboardPort = Annotated[
    int | None, typer.Option(min=0, max=65535, help="By default, the work site's port plus one.")
]
