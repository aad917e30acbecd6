"""`crowdpilot fake-prolific`. Every command loads this module, so the rest waits until it runs."""

import time
from contextlib import ExitStack, suppress
from random import Random
from typing import Annotated, Literal

import typer

_STEP_SECONDS = 0.2


def fake_prolific(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")
    ] = 8600,
    crowd: Annotated[
        int, typer.Option(min=0, max=100_000, help="How many simulated participants to add.")
    ] = 0,
    pace: Annotated[
        int, typer.Option(min=1, max=1000, help="How many look for a study each second.")
    ] = 20,
    throttle: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share of API calls to throttle.")
    ] = 0,
    drop: Annotated[
        float, typer.Option(min=0, max=0.5, help="The share that take effect but get no reply.")
    ] = 0,
    currency: Annotated[Literal["USD", "GBP"], typer.Option(help="The workspace's.")] = "USD",
    balance: Annotated[int, typer.Option(min=0, help="Its funds, in whole units.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Seeds the faults and the crowd.")] = 0,
) -> None:
    """Serve a stand-in for Prolific on this machine."""
    from crowdpilot import sdk

    from .browsing import WebVisitor
    from .crowd import Crowd
    from .platform import Platform
    from .server import Faults, serving

    platform = Platform()
    platform.currency, platform.balance_cents = currency, 100 * balance
    participants, visitor = Crowd(platform, crowd, seed), WebVisitor(seed)
    # Any other lapse can leave a place to time out, which takes real minutes here.
    participants.lapses = {"returns": 0.03}
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            server = stack.enter_context(serving(platform, port))
        except OSError as error:
            raise sdk.InputError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from None
        server.faults = Faults({"throttle": throttle, "lose_reply": drop}, Random(seed))
        typer.echo(f"Fake Prolific listening on {server.url}")
        typer.echo("Open that address to take part in its studies yourself.")
        due = 0.0
        while True:
            time.sleep(_STEP_SECONDS)
            arrivals, due = divmod(due + pace * _STEP_SECONDS, 1)
            if crowd:
                participants.step(visitor, int(arrivals))
