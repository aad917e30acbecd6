import typer

from .command import sandbox

typer.run(sandbox)
