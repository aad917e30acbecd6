"""A campaign file, or one of its stages, with its plugins built."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from crowdpilot import host, sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.campaign.retainer import Borrowed
from crowdpilot.campaign.spec import MarketSpec, PluginChoice, QuestionSpec, Spec
from crowdpilot.campaign.stages import Chain, StageSpec
from crowdpilot.campaign.trust import Mutation
from crowdpilot.sdk.tables import as_name
from crowdpilot.store import keys

DEFAULT_CONTROLLER = "adaptive"
#: Stopping once votes agree would bias the shares, and a split is no reason to ask more.
SUBJECTIVE_CONTROLLER: dict[str, Any] = {"name": "fixed", "votes": 5}
#: A budget or a mean cannot be shared out among items that are yet to come, so each stands alone.
STREAM_CONTROLLER: dict[str, Any] = {"name": "threshold", "max_votes": 7}
STREAM_CONFIDENCE = 0.9
DEFAULT_ROUTER = "discerning"
#: A workflow's values only order its asks, so they are no ground for turning anyone away.
WORKFLOW_ROUTER = "most-valuable"
DEFAULT_POLICY = "waves"
CHOOSING_POLICY = "thompson"
POOL_POLICY = "erlang"


@dataclass(frozen=True)
class Template:
    kind_name: str
    kind: sdk.QuestionKind
    #: Where the file or a workflow declares it, for messages.
    place: str
    aggregator: PluginChoice | None
    terms: Mapping[str, float]


class Lineup:
    """Plugins are built on first use, so that a broken one stops only the steps that need it."""

    def __init__(
        self,
        plugins: host.Host,
        document: Mapping[str, Any],
        folder: Path,
        source: str,
        position: int = 0,
    ) -> None:
        self._plugins = plugins
        self.document = document
        self.folder = folder
        self.position = position
        self._file = source
        written = host.validate(Chain, document, source).stages
        #: A file without stages has one, with no name.
        self.stages = written or [StageSpec.model_construct(name="")]
        self.source = f"{source}, stage {written[position].name!r}" if written else source
        self._own_document = self.stages[position].document(document)
        self.spec = host.validate(Spec, self._own_document, self.source, folder)

    @cached_property
    def chain(self) -> list["Lineup"]:
        """Every stage's lineup, this one among them."""
        return [
            self
            if at == self.position
            else Lineup(self._plugins, self.document, self.folder, self._file, at)
            for at in range(len(self.stages))
        ]

    @cached_property
    def answer_columns(self) -> dict[str, "Lineup"]:
        """The columns that earlier stages add to its items, and which stage adds each."""
        return {name: it for it in self.chain[: self.position] for name in it.spec.named_questions}

    def input_files(self) -> list[Path]:
        tables: list[object] = [self.spec, self.spec.site, self.spec.site.quiz]
        tables += (it.spec.trust for it in self.chain)
        tables += (outlet.adapter for it in self.chain for outlet in it.outlets.values())
        options = [each for table in tables if table for each in vars(table).values()]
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
        if not templates:
            return templates
        tables = self._own_document.get("questions") or [self._own_document["question"]]
        given = dict(zip(templates, tables, strict=True))
        for name, table in self.controller.templates(given).items():
            section = f"the controller's question {name!r}"
            if name in templates:
                raise sdk.InputError(
                    f"{self.source}: {section} has the name of one of yours. Rename yours."
                )
            question = host.validate(QuestionSpec, table, f"{self.source}, {section}")
            templates[name] = self._template(question, section)
        return templates

    @property
    def asked(self) -> dict[str, sdk.QuestionKind]:
        """Every sort of question that workers may meet."""
        is_own_asked = not self.workflow or self.workflow.asks_own_question
        return {
            name: it.kind
            for name, it in self.templates.items()
            if is_own_asked or name not in self.file_templates
        }

    @property
    def written(self) -> list[str]:
        """The sorts of question that workers answer in their own words."""
        return [
            name
            for name, kind in self.asked.items()
            if kind.scale == "nominal" and not (kind.is_categorical or kind.classes)
        ]

    def template(self, name: str) -> Template:
        """Look one up without building the controller, unless it is the controller's own."""
        return self.file_templates.get(name) or self.templates[name]

    @property
    def kinds(self) -> dict[str, sdk.QuestionKind]:
        return {name: template.kind for name, template in self.file_templates.items()}

    @property
    def shown(self) -> list[str]:
        """The columns that any of the file's questions shows."""
        return list(
            dict.fromkeys(column for kind in self.kinds.values() for column in kind.columns)
        )

    @property
    def media(self) -> dict[str, sdk.Medium]:
        return {column: it for kind in self.kinds.values() for column, it in kind.media.items()}

    @property
    def columns(self) -> list[str]:
        """The columns that every item must have, for all the stages."""
        return [
            column
            for it in self.chain
            for column in [
                *it.shown,
                *it.adapter_columns,
                *it.read_by_plugins,
                *it.stages[it.position].only,
            ]
            if column not in it.answer_columns
        ]

    @property
    def read_by_plugins(self) -> list[str]:
        aggregators = (column for name in self.kinds for column in self.aggregators[name].columns)
        return [*aggregators, *self.controller.columns, *self.router.columns]

    @cached_property
    def gold_columns(self) -> dict[str, str]:
        return self.spec.trust.gold_columns(self.kinds, self.source)

    @cached_property
    def secret_columns(self) -> set[str]:
        """Those that neither workers nor plugins may see."""
        return {
            name for it in self.chain for name in [*it.adapter_columns, *it.gold_columns.values()]
        }

    @cached_property
    def mutation(self) -> Mutation | None:
        return self.spec.trust.load_mutation(self.folder, self.source)

    def gold_in(
        self, items: Mapping[str, sdk.Cells], source: str
    ) -> Iterator[tuple[str, str, JsonValue]]:
        """Each item, question and known answer."""
        for name, column in self.gold_columns.items():
            kind = self.file_templates[name].kind
            for key, cells in items.items():
                if text := as_name(cells.get(column, "")):
                    try:
                        yield key, name, kind.parse_answer(text, cells)
                    except sdk.InvalidResponseError as error:
                        raise sdk.InputError(
                            f"{source}, item {key!r}, column {column!r}: {error}"
                        ) from None

    @cached_property
    def media_folder(self) -> Path:
        items = self.spec.items
        usual = self.folder if items is None else items if items.is_dir() else items.parent
        return self.spec.site.media_folder or usual

    @cached_property
    def aggregators(self) -> dict[str, sdk.Aggregator]:
        return {
            name: self._choose(
                host.AGGREGATOR,
                template.aggregator or self.spec.aggregator,
                template.kind.plain_aggregator
                if self.spec.subjective
                else template.kind.default_aggregator,
            )
            for name, template in self.templates.items()
        }

    @cached_property
    def controller(self) -> sdk.Controller:
        choice = self.spec.controller
        is_stream = self.spec.retainer and not self.spec.goal.error_cost
        if choice.name is None and (self.spec.subjective or is_stream):
            stream = STREAM_CONTROLLER | {
                "confidence": self.spec.goal.accuracy or STREAM_CONFIDENCE
            }
            usual = SUBJECTIVE_CONTROLLER if self.spec.subjective else stream
            choice = PluginChoice.model_validate(usual | choice.options)
        return self._choose(host.CONTROLLER, choice, DEFAULT_CONTROLLER)

    @property
    def workflow(self) -> sdk.Workflow | None:
        return self.controller if isinstance(self.controller, sdk.Workflow) else None

    @cached_property
    def router(self) -> sdk.Router:
        own = self.controller.router()
        default = WORKFLOW_ROUTER if self.workflow else DEFAULT_ROUTER
        return own or self._choose(host.ROUTER, self.spec.router, default)

    @cached_property
    def policy(self) -> sdk.Policy:
        has_a_choice = sum(not it.abilities.walk_in for it in self.outlets.values()) > 1
        default = CHOOSING_POLICY if has_a_choice else DEFAULT_POLICY
        return self._choose(
            host.POLICY, self.spec.policy, POOL_POLICY if self.spec.retainer else default
        )

    @cached_property
    def outlets(self) -> dict[str, Outlet]:
        """By name, `[market]` first."""
        specs = {"": self.spec.market, **self.spec.markets}
        return {name: self._outlet(name, spec) for name, spec in specs.items()}

    def outlet_of(self, worker: str) -> Outlet:
        return self.outlets[keys.market_of_worker(self.spec.markets, worker)]

    @property
    def adapter(self) -> sdk.Adapter:
        """Of `[market]`, like `abilities` and `offer`."""
        return self.outlets[""].adapter

    @property
    def abilities(self) -> sdk.Abilities:
        return self.outlets[""].abilities

    @property
    def offer(self) -> sdk.Offer:
        return self.outlets[""].offer

    @property
    def venues(self) -> dict[str, sdk.Venue]:
        return {name: it.adapter.venue for name, it in self.outlets.items()}

    @property
    def live_venue(self) -> str | None:
        """The address of a market that pays real money, if any does."""
        return next((it.address for it in self.venues.values() if it.live), None)

    @property
    def has_door(self) -> bool:
        return self.spec.borrows or any(it.adapter.door for it in self.outlets.values())

    @cached_property
    def adapter_columns(self) -> list[str]:
        return [column for it in self.outlets.values() for column in it.adapter.columns]

    @property
    def first_offer(self) -> sdk.Offer:
        """The terms of the file's first question."""
        return self.first_offer_on(self.outlets[""])

    def first_offer_on(self, outlet: Outlet) -> sdk.Offer:
        first = next(iter(self.file_templates), None)
        return self.pay_group(first).offer(outlet.offer) if first else outlet.offer

    @property
    def wage_cents(self) -> int:
        """For an hour of waiting in its retainer pool."""
        wage = self.spec.retainer and self.spec.retainer.wage
        return wage or self.outlets[""].hourly_floor

    @cached_property
    def pay_groups(self) -> dict[str, PayGroup]:
        members: dict[str, list[str]] = {}
        for name, template in self.templates.items():
            is_apart = template.terms or (self.workflow and name not in self.file_templates)
            members.setdefault(name if is_apart else "", []).append(name)
        return {
            group: PayGroup(group, tuple(names), self.templates[names[0]].terms)
            for group, names in members.items()
        }

    def pay_group(self, template: str) -> PayGroup:
        return self.pay_groups.get(template) or self.pay_groups[""]

    def only(self, group: PayGroup) -> tuple[str, ...] | None:
        """The group's templates, unless there are no others to leave out."""
        return group.templates if len(self.pay_groups) > 1 else None

    @cached_property
    def is_paid(self) -> bool:
        return self.pays_for(self.file_templates) or self.pays_for(self.templates)

    def pays_for(self, templates: Mapping[str, Template]) -> bool:
        rewards = (it.terms.get("reward_cents") for it in templates.values())
        return bool(self.spec.market.reward or any(rewards))

    def _outlet(self, name: str, spec: MarketSpec) -> Outlet:
        place, known = f"{self.source}, {Outlet.table_of(name)}", MarketSpec.model_fields
        adapter = self._plugins.build(
            host.ADAPTER, spec.adapter, spec.options, place, self.folder, known
        )
        if self.spec.borrows:
            adapter = Borrowed(lender=adapter)
            spec = spec.model_copy(update={"hourly_floor": None})
        return Outlet(name, spec, adapter)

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
        return Template(question.kind, kind, place, question.aggregator, question.terms)

    def _choose(self, kind: host.Kind[host.P], choice: PluginChoice, default: str) -> host.P:
        place = f"{self.source}, [{kind.name}]"
        return self._plugins.build(
            kind, choice.name or default, choice.options, place, self.folder, ["name"]
        )
