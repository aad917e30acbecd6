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
