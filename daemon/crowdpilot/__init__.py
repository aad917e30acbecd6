"""Crowdpilot runs crowdsourcing campaigns. See docs/python.md."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crowdpilot.api.campaign import Campaign
    from crowdpilot.api.replaying import replay
    from crowdpilot.api.workspace import Workspace
    from crowdpilot.forecasting.forecast import forecast
    from crowdpilot.offline.aggregate import aggregate
    from crowdpilot.offline.compare import compare
    from crowdpilot.sdk import InputError
    from crowdpilot.web.server import Server

__all__ = [
    "Campaign",
    "InputError",
    "Server",
    "Workspace",
    "aggregate",
    "compare",
    "forecast",
    "replay",
]

_HOMES = {
    "Campaign": "api.campaign",
    "InputError": "sdk",
    "Server": "web.server",
    "Workspace": "api.workspace",
    "aggregate": "offline.aggregate",
    "compare": "offline.compare",
    "forecast": "forecasting.forecast",
    "replay": "api.replaying",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and plugins do not import the whole daemon.
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
