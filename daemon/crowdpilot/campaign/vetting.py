"""Refusing a campaign that cannot work, before anything is stored or spent."""

from collections.abc import Mapping
from itertools import islice

from crowdpilot import sdk
from crowdpilot.campaign import media
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.site import WIDGETS


def check(lineup: Lineup) -> None:
    """Build every plugin now, so that a wrong name or option fails before any spending."""
    for stage in lineup.chain:
        _check_stage(stage)
        _check_link(stage, lineup)


def _check_stage(lineup: Lineup) -> None:
    # First, as a controller may build its own questions from those that it accepts.
    _check_strategies(lineup)
    _ = lineup.policy, lineup.mutation
    for name, template in lineup.templates.items():
        if objection := lineup.aggregators[name].objection(template.kind):
            raise sdk.InputError(f"{template.place}: its aggregator does not suit it: {objection}.")
        if template.kind.needs_workflow and not lineup.workflow:
            raise sdk.InputError(
                f"{template.place}: a workflow must choose what to compare. "
                'Name one under [controller], such as "tournament".'
            )
    for outlet in () if lineup.spec.borrows else lineup.outlets.values():
        _check_market(lineup, outlet)
    if lineup.spec.retainer:
        _check_retainer(lineup)
    _check_pay(lineup)
    if lineup.spec.site.model_fields_set and not (lineup.has_door or lineup.abilities.simulated):
        raise sdk.InputError(
            f"{lineup.source}: this market's workers would never see [site]. "
            "Remove that table, or set the market to use the work site."
        )


def _check_market(lineup: Lineup, outlet: Outlet) -> None:
    place, spec, walk_in = f"{lineup.source}, {outlet.table}", outlet.spec, outlet.abilities.walk_in
    is_paid = bool(spec.reward) if outlet.name else lineup.is_paid
    if walk_in and (is_paid or spec.hourly_floor):
        key = "reward" if is_paid else "hourly_floor"
        raise sdk.InputError(f"{place}: this market cannot pay its workers. Remove {key!r}.")
    if walk_in and not lineup.spec.limits.responses_per_worker and outlet.adapter.send_off(""):
        raise sdk.InputError(
            f"{lineup.source}: say how many questions earn the completion code. "
            "Add responses_per_worker = 20 under [limits]."
        )
    if len({(it.simulated, it.real_time) for it in (outlet.abilities, lineup.abilities)}) > 1:
        raise sdk.InputError(
            f"{place}: a simulated market goes only with others of its kind. Remove one."
        )
    if not walk_in and (is_paid != lineup.is_paid or lineup.abilities.walk_in):
        raise sdk.InputError(
            f"{place}: give each market that pays a 'reward', and put one of those in [market]."
        )
    if outlet.hourly_floor and not is_paid:
        raise sdk.InputError(f"{place}: its workers must be paid. Add a 'reward'.")
    if spec.hourly_floor is not None and spec.hourly_floor < outlet.hourly_floor:
        raise sdk.InputError(
            f"{place}: the platform's minimum is {sdk.format_money(outlet.hourly_floor)} an hour. "
            "Raise 'hourly_floor', or remove it."
        )
    if spec.time_per_question and not any(it.terms for it in lineup.templates.values()):
        least = outlet.fair_reward(spec.time_per_question * outlet.offer.page_size)
        if spec.reward < least:
            raise sdk.InputError(
                f"{place}: at that 'time_per_question', a page pays under the floor of "
                f"{sdk.format_money(outlet.hourly_floor)} an hour. "
                f'Write reward = "{sdk.format_money(least)}" or more.'
            )


def _check_retainer(lineup: Lineup) -> None:
    spec, abilities, place = lineup.spec, lineup.abilities, f"{lineup.source}, [retainer]"
    if not abilities.hosted or (abilities.simulated and not abilities.real_time):
        raise sdk.InputError(
            f"{place}: this market's workers cannot wait on the work site. Choose a hosted one, "
            'such as the mock with mode = "timed".'
        )
    if spec.stages or spec.markets or lineup.workflow or any(lineup.pay_groups):
        raise sdk.InputError(
            f"{place}: a pool serves one sort of page from one market. Remove any stages, "
            "workflow, [markets], and terms of single questions."
        )
    if spec.borrows:
        return
    if bool(lineup.wage_cents) != lineup.is_paid:
        cure = 'Add wage = "9.00", for an hour' if lineup.is_paid else "Remove 'wage'"
        raise sdk.InputError(f"{place}: waiting is paid if the work is. {cure}.")
    if lineup.wage_cents < (floor := lineup.outlets[""].hourly_floor):
        raise sdk.InputError(
            f"{place}: 'wage' is under the floor of {sdk.format_money(floor)} an hour. Raise it."
        )


def _check_pay(lineup: Lineup) -> None:
    if lineup.is_paid and lineup.spec.limits.budget is None:
        raise sdk.InputError(
            f'{lineup.source}: a paid market needs a budget; add budget = "10.00" under [limits].'
        )
    for template in lineup.templates.values():
        # Caps keep a worker out once they lack room for one of the market's pages.
        if template.terms.get("page_size", 1) > lineup.spec.market.page_size:
            raise sdk.InputError(
                f"{template.place}: its page is longer than the market's. "
                "Raise 'page_size' under [market] too."
            )
        if lineup.is_paid and not template.terms.get("reward_cents", lineup.offer.reward_cents):
            raise sdk.InputError(
                f"{template.place}: it would be unpaid among paid work. "
                "Give it a 'reward', or give [market] one."
            )


def _check_strategies(lineup: Lineup) -> None:
    if (spec := lineup.spec).is_shared_pool:
        return
    setting = sdk.Setting(
        kinds=lineup.kinds,
        hosted=all(it.abilities.hosted for it in lineup.outlets.values()),
        goal=sdk.Goal(spec.goal.accuracy, spec.goal.error_cost),
        limited=lineup.pays_for(lineup.file_templates) or spec.limits.responses is not None,
    )
    for table, strategy in ("controller", lineup.controller), ("router", lineup.router):
        if objection := strategy.objection(setting):
            raise sdk.InputError(
                f"{lineup.source}: the {table} does not suit this campaign: {objection}."
            )
    if spec.router.model_fields_set and lineup.controller.router():
        raise sdk.InputError(
            f"{lineup.source}: this controller chooses the workers itself. Remove [router]."
        )


def _check_link(stage: Lineup, first: Lineup) -> None:
    """How a stage follows on from those before it."""
    own, earlier = stage.stages[stage.position], stage.answer_columns
    if own.name in [it.name for it in stage.stages[: stage.position]]:
        raise sdk.InputError(f"{stage.source}: another stage has that name. Rename one.")
    for name in earlier.keys() & stage.kinds.keys():
        raise sdk.InputError(
            f"{stage.source}: an earlier stage has a question called {name!r}. Give each its "
            "own 'name'."
        )
    if stage is first and own.model_fields_set & {"only", "least_confidence", "most_confidence"}:
        raise sdk.InputError(
            f"{stage.source}: the first stage gets every item. Put the filter on the stage that "
            "it feeds."
        )
    feeder = own.least_confidence and stage.chain[stage.position - 1].workflow
    if feeder and not feeder.gives_confidence:
        raise sdk.InputError(
            f"{stage.source}: the workflow before it gives no confidences, so no item could pass. "
            "Remove 'least_confidence'."
        )
    if own.bar_authors and (stage.workflow or not any(it.written for it in earlier.values())):
        raise sdk.InputError(
            f"{stage.source}: 'bar_authors' needs an earlier stage in which workers write, and "
            "no workflow in this one. Remove it."
        )
    if _market_of(stage) != _market_of(first) or stage.is_paid != first.is_paid:
        raise sdk.InputError(
            f"{stage.source}: all stages share one market, and all are paid or none. "
            "Move those options to [market]."
        )
    for name in own.only.keys() & earlier.keys():
        kind, condition = earlier[name].kinds[name], own.only[name]
        # Ranks, and options from cells, are not known beforehand.
        has_options = (kind.classes or kind.scale == "sets") and not kind.form_columns
        workflow = earlier[name].workflow
        is_known = has_options and (not workflow or workflow.answers_in_kind)
        for value in (condition.any_of or ()) if is_known else ():
            try:
                kind.parse_answer(value, {})
            except sdk.InvalidResponseError as error:
                raise sdk.InputError(f"{stage.source}, only.{name}: {error}") from None
        is_bounded = is_known and kind.classes and not condition.any_of
        if is_bounded and not any(condition.holds(str(it)) for it in kind.classes):
            raise sdk.InputError(
                f"{stage.source}, only.{name}: none of that question's options is a number within "
                "these bounds. List the options instead."
            )


def _market_of(lineup: Lineup) -> object:
    return lineup.spec.market.adapter, lineup.adapter.venue, lineup.abilities, lineup.adapter.door


def check_items(lineup: Lineup, items: Mapping[str, sdk.Cells], source: str) -> None:
    """Any of them may reach any stage."""
    for stage in lineup.chain:
        unknown = dict.fromkeys(stage.answer_columns, "")
        for column in unknown.keys() & next(iter(items.values()), {}).keys():
            raise sdk.InputError(
                f"{source}: the answers to the question {column!r} would replace the column of "
                "that name. Rename one."
            )
        rows = {key: {**cells, **unknown} for key, cells in items.items()} if unknown else items
        _check_items_of(stage, rows, source)


def _check_items_of(lineup: Lineup, items: Mapping[str, sdk.Cells], source: str) -> None:
    media.check(items, lineup.media, lineup.media_folder, source)
    for kind in (
        lineup.kinds.values()
        if lineup.has_door and (lineup.position or not lineup.spec.site.template)
        else ()
    ):
        for cells in islice(items.values(), 1):
            if (widget := kind.form(cells).widget) not in WIDGETS:
                raise sdk.InputError(
                    f"{lineup.source}: the work site cannot draw a {widget!r} question. "
                    "Give it a template under [site]."
                )
    for outlet in lineup.outlets.values():
        outlet.adapter.check(
            sdk.Prospect(
                items=items,
                templates=lineup.kinds,
                offer=lineup.first_offer_on(outlet),
                instructions=lineup.spec.instructions,
            )
        )
