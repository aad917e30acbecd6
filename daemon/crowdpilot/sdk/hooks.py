"""How a package offers plugins: the hooks, and the base class of everything they register.

A package names a module under the `crowdpilot` entry point and marks functions in it with
`@hookimpl`. Each `register_*` hook fires once, at start-up, and every answer is used.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pluggy
from pydantic import BaseModel, ConfigDict, JsonValue

hookspec = pluggy.HookspecMarker("crowdpilot")
hookimpl = pluggy.HookimplMarker("crowdpilot")


class Plugin(BaseModel):
    """A plugin's fields are its options. It is frozen: state travels through its decisions."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Entry:
    """One plugin on offer. Give `target` as "module:Class" to import it only when chosen."""

    name: str
    summary: str
    target: type[Plugin] | str


@dataclass(frozen=True, slots=True)
class Event:
    campaign: str
    #: "collected", "posted", "paid", or the state that the campaign has entered.
    kind: str
    details: Mapping[str, JsonValue]


class Hooks:
    @hookspec
    def register_question_kinds(self) -> Iterable[Entry]:
        """Offer `QuestionKind` classes, chosen by `kind` in `[question]`."""
        return ()

    @hookspec
    def register_aggregators(self) -> Iterable[Entry]:
        """Offer `Aggregator` classes, chosen by `name` in `[aggregator]`."""
        return ()

    @hookspec
    def register_controllers(self) -> Iterable[Entry]:
        """Offer `Controller` classes, chosen by `name` in `[controller]`."""
        return ()

    @hookspec
    def register_routers(self) -> Iterable[Entry]:
        """Offer `Router` classes, chosen by `name` in `[router]`."""
        return ()

    @hookspec
    def register_policies(self) -> Iterable[Entry]:
        """Offer `Policy` classes, chosen by `name` in `[policy]`."""
        return ()

    @hookspec
    def register_adapters(self) -> Iterable[Entry]:
        """Offer `Adapter` classes, chosen by `adapter` in `[market]`."""
        return ()

    @hookspec
    def observe(self, event: Event) -> None:
        """Hear of `event` after it is committed. A crash may lose it; an error is only logged."""
