"""The pluggy host: finds plugins, and builds one from its name and options."""

import logging
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

import pluggy
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from crowdpilot import sdk
from crowdpilot.sdk.hooks import Hooks

log = logging.getLogger(__name__)

P = TypeVar("P", bound=sdk.Plugin, covariant=True)
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Kind(Generic[P]):
    name: str
    hook: str
    contract: type[P]


# mypy wants concrete classes here; these are only ever used to check subclasses.
# mypy: disable-error-code="type-abstract"
QUESTION = Kind("question", "register_question_kinds", sdk.QuestionKind)
AGGREGATOR = Kind("aggregator", "register_aggregators", sdk.Aggregator)
CONTROLLER = Kind("controller", "register_controllers", sdk.Controller)
ROUTER = Kind("router", "register_routers", sdk.Router)
POLICY = Kind("policy", "register_policies", sdk.Policy)
ADAPTER = Kind("adapter", "register_adapters", sdk.Adapter)
KINDS: tuple[Kind[sdk.Plugin], ...] = (QUESTION, AGGREGATOR, CONTROLLER, ROUTER, POLICY, ADAPTER)


class Host:
    """The installed plugins, plus `extra` modules or objects that implement the hooks."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        self._manager = pluggy.PluginManager("crowdpilot")
        self._manager.add_hookspecs(Hooks)
        self.has_extras = False
        try:
            self._manager.load_setuptools_entrypoints("crowdpilot")
            for plugin in extra:
                self._manager.register(plugin)
                self.has_extras = True
            self._manager.check_pending()
        except (pluggy.PluginValidationError, ImportError) as error:
            raise sdk.InputError(
                f"A plugin cannot be loaded: {error}. Mend or remove it."
            ) from None
        self._entries: dict[str, list[sdk.Entry]] = {
            kind.name: [
                each for found in getattr(self._manager.hook, kind.hook)() for each in found
            ]
            for kind in KINDS
        }

    def catalogue(self) -> list[dict[str, str]]:
        return [
            {"kind": kind, "name": entry.name, "summary": entry.summary}
            for kind, entries in self._entries.items()
            for entry in sorted(entries, key=lambda each: each.name)
        ]

    def find(self, kind: Kind[P], name: str, place: str) -> type[P]:
        entries = self._entries[kind.name]
        targets = [entry.target for entry in entries if entry.name == name]
        if not targets:
            nearest = sdk.suggest(name, (entry.name for entry in entries))
            raise sdk.InputError(f"{place}: no {kind.name} plugin is called {name!r}. {nearest}")
        if len(targets) > 1:
            raise sdk.InputError(
                f"{place}: several packages offer the {kind.name} {name!r}. Uninstall all but one."
            )
        try:
            found = pkgutil.resolve_name(targets[0]) if isinstance(targets[0], str) else targets[0]
        except (ImportError, AttributeError) as error:
            raise sdk.InputError(
                f"{place}: the {kind.name} {name!r} cannot be loaded: {error}. Reinstall it."
            ) from None
        if not (isinstance(found, type) and issubclass(found, kind.contract)):
            raise sdk.InputError(f"{place}: {name!r} must subclass {kind.contract.__name__}.")
        return found

    def build(
        self,
        kind: Kind[P],
        name: str,
        options: Mapping[str, Any],
        place: str,
        folder: Path = Path(),
        siblings: Iterable[str] = (),
    ) -> P:
        return validate(self.find(kind, name, place), options, place, folder, siblings)

    def notify(self, event: sdk.Event) -> None:
        for observer in self._manager.hook.observe.get_hookimpls():
            try:
                observer.function(event)
            except Exception:
                log.exception("observer %s failed", observer.plugin_name)


def validate(
    model: type[M],
    values: Mapping[str, Any],
    place: str,
    folder: Path = Path(),
    siblings: Iterable[str] = (),
) -> M:
    """Build `model`, or say what is wrong at `place`. `siblings` are other keys allowed there."""
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the better clue.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise sdk.InputError(f"{place}: {_describe(first, model, siblings)}") from None


def _describe(error: ErrorDetails, model: type[BaseModel], siblings: Iterable[str]) -> str:
    path = [str(part) for part in error["loc"]]
    key = ".".join(path)
    if error["type"] == "missing":
        return f"{key!r} is missing. Add it."
    if error["type"] == "extra_forbidden":
        for part in path[:-1]:
            model, siblings = _nested_model(model, part), ()
        known = [field.alias or name for name, field in model.model_fields.items()]
        return f"unknown option {key!r}. {sdk.suggest(path[-1], [*known, *siblings])}"
    if error["type"] == "value_error":
        return ": ".join(filter(None, [key, f"{error['ctx']['error']}."]))
    message = "Input should be a list" if error["type"] == "tuple_type" else error["msg"]
    return f"{key} is {error['input']!r:.80}. {message}."


def _nested_model(model: type[BaseModel], key: str) -> type[BaseModel]:
    annotation = model.model_fields[key].annotation if key in model.model_fields else None
    for candidate in (annotation, *get_args(annotation)):
        if isinstance(candidate, type) and issubclass(candidate, BaseModel):
            return candidate
    return model
