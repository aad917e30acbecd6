"""From a campaign file to its forecast."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from crowdpilot import host, sdk
from crowdpilot.api.workspace import Workspace
from crowdpilot.forecasting import files, wording
from crowdpilot.forecasting.crowd import LEAST_OVERLAP, Crowd, Stated, expect_crowd
from crowdpilot.forecasting.curve import Curve, Runs, marked, reach_of
from crowdpilot.forecasting.pilot import Pilot, read_file, read_times
from crowdpilot.forecasting.plan import Plan, read_plan
from crowdpilot.forecasting.rehearsal import Stage
from crowdpilot.forecasting.result import Forecast, Row
from crowdpilot.forecasting.staging import run_crowds
from crowdpilot.sdk.tables import check_destination


def forecast(
    file: str | PathLike[str],
    *,
    responses: str | PathLike[str] | None = None,
    target: float | None = None,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    database_url: str | None = None,
    plugins: Iterable[object] = (),
    watch: Callable[[str], object] = str,
    **assumptions: float | None,
) -> Forecast:
    """Forecast a campaign on a simulated crowd. It reaches no market, and stores nothing.

    `assumptions` are the fields of `Stated`. What they leave open is estimated from `responses`,
    or else from those that the campaign has.
    """
    given = {name: value for name, value in assumptions.items() if value is not None}
    stated = host.validate(Stated, given, "The assumptions")
    if target is not None and not 0 < target < 1:
        raise sdk.InputError(f"The target is {target}. Give a share under 1, such as 0.95.")
    if not 0 <= seed < 2**63:
        raise sdk.InputError(f"The seed is {seed}. Give a whole number from 0.")
    plugins = list(plugins)
    with Workspace(database_url, plugins=plugins) as workspace:
        plan = read_plan(workspace, Path(file), plugins)
    if out is not None:
        inputs = [*plan.lineup.input_files(), *([Path(responses)] if responses else [])]
        check_destination(Path(out), files.FILES, inputs)
    pilot, target = _pilot(plan, responses), target or plan.goal.get("accuracy")
    watch("Estimating the crowd")
    rng = np.random.default_rng(seed)
    crowd = expect_crowd(plan, pilot, stated, rng)
    plan = plan.at_pace(float(np.median(crowd.seconds_per_question)))
    runs, at_goal = run_crowds(plan, crowd, target, seed, watch)
    rows, end = _rows(plan, crowd, runs, at_goal, Curve(plan, crowd, runs, rng))
    unit, budget = "cents" if plan.page_cents else "responses", _budget(plan)
    reach = reach_of(target, rows, budget) if target else None
    result = Forecast(
        name=plan.lineup.spec.name,
        items=len(plan.draft.items),
        unit=unit,
        budget=budget,
        rows=rows,
        target=reach,
        from_pilot=max(crowd.overlap.values()) >= LEAST_OVERLAP,
        assumptions=crowd.assumptions,
        basis=wording.basis(plan, pilot, crowd),
        findings=list(wording.findings(rows, unit, budget, reach, end)),
        warnings=list(wording.warnings(plan, pilot, crowd, rows)),
    )
    if out is not None:
        files.write_files(result, Path(out))
    return result


def _pilot(plan: Plan, responses: str | PathLike[str] | None) -> Pilot:
    if responses is not None:
        return read_file(Path(responses), plan.draft)
    earlier = plan.lineup.spec.earlier_responses
    return Pilot(plan.held.votes, plan.held.pages or (read_times(earlier) if earlier else ()))


def _budget(plan: Plan) -> int | None:
    """The most that the limits allow in all, in cents or else in responses."""
    if not plan.page_cents:
        return plan.limits.responses
    allowed = plan.spent_cents + round((plan.pages_left or 0) * plan.page_cents)
    budget = plan.limits.budget or 0
    return budget if allowed + plan.page_cents > budget else allowed


def _rows(
    plan: Plan, crowd: Crowd, runs: Runs, at_goal: Stage | None, curve: Curve
) -> tuple[list[Row], str | None]:
    """Also say why there is no row for a larger spend, if there could be none."""
    last = runs.middling[-1]
    most, end = curve.effort(last), last.stop
    cap = plan.limits.responses_per_worker
    if (
        cap
        and crowd.is_closed
        and (room := max(cap * crowd.size - plan.bought, 0)) < last.responses
    ):
        most = curve.effort_for(room)
        end = f"The {crowd.size:,} workers have then all given their {cap:,} responses."
    # Before any spending there is a row only if there is something to show.
    stages = runs.middling if runs.middling[0].answered > 0.5 else runs.middling[1:]
    efforts = [effort for effort in map(curve.effort, stages) if effort < 0.96 * most]
    rows = list({row.spend: row for row in map(curve.row, [*efforts, most])}.values())
    if at_goal and curve.effort(at_goal) <= most:
        rows = marked(rows, curve.row(curve.effort(at_goal)), is_goal=True)
    if (pages := plan.pages_left) is not None:
        effort = pages * (plan.page_cents or plan.page_questions)
        rows = marked(rows, curve.row(min(effort, most)), is_budget=True)
    return rows, end
