"""The `crowdpilot` command. Each command imports what it needs, so that `--help` is quick."""

import gc
import io
import sys
from importlib.metadata import entry_points

import typer

from crowdpilot.cli import asking, forecasting, inspecting, offline, paying, running, serving

app = typer.Typer(
    help="Run crowdsourcing campaigns that buy only the answers worth their price.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (running, forecasting, serving, asking, paying, inspecting, offline):
    app.add_typer(group.app)
for entry in entry_points(group="crowdpilot.commands"):
    app.command(entry.name)(entry.load())


def main() -> None:
    # A tick makes many short-lived rows and few cycles; the default spends a fifth of a run here.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        from crowdpilot.loop.blame import PluginError
        from crowdpilot.sdk import InputError, MarketUnavailableError

        if isinstance(error, OperationalError):
            message = (
                f"The database failed: {error.orig}. Mend that, then run the same command again."
            )
        elif isinstance(error, InputError | PluginError | MarketUnavailableError):
            message = str(error)
        else:
            raise
        from crowdpilot.cli.display import printable

        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
