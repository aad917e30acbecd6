"""`crowdpilot sandbox`. Every command loads this module, so moto waits until it runs."""

import importlib.util
import re
import threading
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from .money import to_cents


def sandbox(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")
    ],
    crowd: Annotated[int, typer.Option(min=0, help="How many simulated workers to add.")] = 0,
    throttle: Annotated[
        float, typer.Option(min=0, max=1, help="The share of MTurk calls to throttle.")
    ] = 0,
    drop: Annotated[
        float, typer.Option(min=0, max=1, help="The share that take effect but get no reply.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="Seeds the ids, the faults and the crowd.")] = 0,
    balance: Annotated[str, typer.Option(help="The opening balance, in dollars.")] = "10000.00",
    pace: Annotated[
        float, typer.Option(min=0, max=100_000, help="Simulated workers arriving each second.")
    ] = 40,
) -> None:
    """Serve a stand-in for Mechanical Turk on this machine."""
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,2})?", balance):
        _fail(f"--balance takes dollars and cents, such as 25.00, not {balance!r}.")
    if not throttle + drop <= 1:
        _fail("--throttle and --drop are shares of all calls, so they add up to 1 at most.")
    if importlib.util.find_spec("moto") is None:
        _fail("The sandbox needs moto. In Crowdpilot's checkout: pip install '.[sandbox]'")

    from .crowd import Crowd
    from .marketplace import Marketplace
    from .moto.messaging import deliver
    from .server import Server, keep_time

    market = Marketplace(seed, deliver)
    market.balance_cents, market.throttle, market.drop = to_cents(balance), throttle, drop
    try:
        server = Server(market, port)
    except OSError as error:
        _fail(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.")
    workers, stop = Crowd(market, crowd, seed) if crowd else None, threading.Event()
    threading.Thread(target=keep_time, args=(market, workers, pace, stop), daemon=True).start()
    with server, suppress(KeyboardInterrupt):
        typer.echo(f"MTurk sandbox listening on {server.url}")
        typer.echo(f"Work on its HITs at {server.url}/worker")
        server.serve_forever()
    stop.set()


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(2)
