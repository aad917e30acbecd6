"""A campaign file with its plugins built."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crowdpilot import host, sdk
from crowdpilot.campaign.spec import PluginChoice, QuestionSpec, Spec

DEFAULT_CONTROLLER = "adaptive"
DEFAULT_ROUTER = "most-valuable"
DEFAULT_POLICY = "waves"


@dataclass(frozen=True)
class Template:
    kind_name: str
    kind: sdk.QuestionKind
    #: Where the file or a workflow declares it, for messages.
    place: str
    aggregator: PluginChoice | None


class Lineup:
    """Plugins are built on first use, so that a broken one stops only the steps that need it."""

    def __init__(
        self, plugins: host.Host, document: Mapping[str, Any], folder: Path, source: str
    ) -> None:
        self._plugins = plugins
        self.document = document
        self.folder = folder
        self.source = source
        self.spec = host.validate(Spec, document, source, folder)

    def check(self) -> None:
        """Build every plugin now, so that a wrong name or option fails before any spending."""
        _ = self.templates, self.aggregators, self.controller, self.router, self.policy
        if self.abilities.walk_in and self.offer.reward_cents:
            raise sdk.InputError(
                f"{self.source}, [market]: this market cannot pay its workers. Remove 'reward'."
            )

    def check_items(self, items: Mapping[str, sdk.Cells]) -> None:
        self.adapter.check(
            sdk.Prospect(
                items=items,
                templates=self.kinds,
                offer=self.offer,
                instructions=self.spec.instructions,
            )
        )

    def input_files(self) -> list[Path]:
        options = [*vars(self.spec).values(), *vars(self.adapter).values()]
        return [each for each in options if isinstance(each, Path)]

    @cached_property
    def file_templates(self) -> dict[str, Template]:
        """The questions that every item gets."""
        spec = self.spec
        return {
            name: self._template(each, "[question]" if spec.question else f"[[questions]] {name}")
            for name, each in spec.named_questions.items()
        }

    @cached_property
    def templates(self) -> dict[str, Template]:
        templates = dict(self.file_templates)
        for name, table in self.controller.templates().items():
            section = f"the controller's question {name!r}"
            if name in templates:
                raise sdk.InputError(
                    f"{self.source}: {section} has the name of one of yours. Rename yours."
                )
            templates[name] = self._template(host.validate(QuestionSpec, table, section), section)
        return templates

    def template(self, name: str) -> Template:
        """Look one up without building the controller, unless it is the controller's own."""
        return self.file_templates.get(name) or self.templates[name]

    @property
    def kinds(self) -> dict[str, sdk.QuestionKind]:
        return {name: template.kind for name, template in self.file_templates.items()}

    @cached_property
    def aggregators(self) -> dict[str, sdk.Aggregator]:
        return {
            name: self._choose(
                host.AGGREGATOR,
                template.aggregator or self.spec.aggregator,
                template.kind.default_aggregator,
            )
            for name, template in self.templates.items()
        }

    @cached_property
    def controller(self) -> sdk.Controller:
        return self._choose(host.CONTROLLER, self.spec.controller, DEFAULT_CONTROLLER)

    @cached_property
    def router(self) -> sdk.Router:
        return self._choose(host.ROUTER, self.spec.router, DEFAULT_ROUTER)

    @cached_property
    def policy(self) -> sdk.Policy:
        return self._choose(host.POLICY, self.spec.policy, DEFAULT_POLICY)

    @cached_property
    def adapter(self) -> sdk.Adapter:
        market, place = self.spec.market, f"{self.source}, [market]"
        return self._plugins.build(
            host.ADAPTER,
            market.adapter,
            market.options,
            place,
            self.folder,
            type(market).model_fields,
        )

    @cached_property
    def abilities(self) -> sdk.Abilities:
        return self.adapter.abilities

    @cached_property
    def offer(self) -> sdk.Offer:
        market = self.spec.market
        page_size = min(market.page_size, self.abilities.max_page_size)
        return sdk.Offer(market.reward, page_size, market.lifetime, market.time_allowed)

    def _template(self, question: QuestionSpec, section: str) -> Template:
        place = f"{self.source}, {section}"
        kind = self._plugins.build(
            host.QUESTION,
            question.kind,
            question.options,
            place,
            self.folder,
            QuestionSpec.model_fields,
        )
        return Template(question.kind, kind, place, question.aggregator)

    def _choose(self, kind: host.Kind[host.P], choice: PluginChoice, default: str) -> host.P:
        place = f"{self.source}, [{kind.name}]"
        return self._plugins.build(
            kind, choice.name or default, choice.options, place, self.folder, ["name"]
        )
