"""What the commands print. Users' text is never read as markup or as terminal codes."""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from crowdpilot.api.workspace import Check
    from crowdpilot.campaign.lineup import Lineup
    from crowdpilot.offline.compare import Score
    from crowdpilot.reports.audit import Audit
    from crowdpilot.reports.explain import DecisionStep, Story, VoteStep
    from crowdpilot.reports.pools import PoolStatus
    from crowdpilot.reports.status import Status
    from crowdpilot.reports.summary import Summary
    from crowdpilot.reports.workers import Worker

_MOST_LISTED = 20
#: Without a terminal, progress is a line this often.
_LOG_SECONDS = 10


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.1%}"


def money(cents: int) -> str:
    from crowdpilot.sdk import format_money

    return format_money(cents)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False, header_style="bold")
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _show_facts(facts: Mapping[str, object]) -> None:
    for label, text in facts.items():
        if text:
            say(f"  {label:<18} {text}")


@contextmanager
def progress(*, resumable: bool = True) -> Iterator[Callable[[Status], None]]:
    """Show progress on standard error, and turn Ctrl-C into a word on how to go on."""
    console, logged_at = Console(stderr=True, soft_wrap=True), time.monotonic()
    spinner = console.status("Starting")

    def watch(status: Status) -> None:
        nonlocal logged_at
        parts = [
            f"{status.name}: {status.responses:,} responses, {status.pending:,} on offer",
            *(f"stage {it.name}" for it in status.stages if it.is_at_work),
            status.expected_accuracy and f"expected accuracy {percent(status.expected_accuracy)}",
            _spending(status),
            status.market_trouble,
            status.state == "paused" and f"paused: {status.reason}",
        ]
        line = Text(printable(" | ".join(str(part) for part in parts if part)))
        spinner.update(line)
        if not console.is_terminal and time.monotonic() > logged_at + _LOG_SECONDS:
            logged_at = time.monotonic()
            console.print(line)

    try:
        with spinner:
            yield watch
    except KeyboardInterrupt:
        if resumable:
            console.print(
                "Stopped, with nothing lost. The same command resumes. To withdraw any open work "
                "from the market, and pay for what is in hand: `crowdpilot pause NAME`."
            )
        raise typer.Exit(130) from None


def _spending(status: Status) -> str:
    if status.budget_cents is None:
        return ""
    reserved = f", {money(status.reserved_cents)} reserved" if status.reserved_cents else ""
    return f"{money(status.spent_cents)} spent of {money(status.budget_cents)}{reserved}"


def _hourly(status: Status) -> str:
    return f"{money(status.hourly_cents)} at the median" if status.hourly_cents else ""


def _pool(campaign: str, pool: PoolStatus) -> str:
    parts = [
        pool.name != campaign and f"{pool.name} is {pool.state}",
        f"{pool.waiting} of {pool.size} waiting, {pool.working} at work",
        pool.miss_rate is not None and f"{percent(pool.miss_rate)} of items found nobody",
    ]
    return "; ".join(str(part) for part in parts if part)


def show_changes(changes: Sequence[str]) -> None:
    if changes:
        say("Changes:", "bold")
    for change in changes:
        say(f"  {change}")


def show_status(status: Status) -> None:
    say(f"{status.name}: {status.state}. {status.reason}", "bold")
    caps = {
        "in all": status.response_cap,
        "per worker": status.responses_per_worker,
        "per item": status.responses_per_item,
    }
    _show_facts(
        {
            "Items": f"{status.items:,}",
            "Responses": f"{status.responses:,} from {status.workers:,} workers",
            "On offer": status.pending and f"{status.pending:,} responses",
            "Expected accuracy": status.expected_accuracy and percent(status.expected_accuracy),
            "Money": _spending(status),
            "Owed to workers": status.owed_cents and money(status.owed_cents),
            "Hourly pay": _hourly(status),
            "Pool": status.pool and _pool(status.name, status.pool),
            "Caps": ", ".join(f"{cap:,} {scope}" for scope, cap in caps.items() if cap),
            "Deadline": status.deadline,
            "Market": status.market_trouble,
        }
    )
    _show_stages(status)
    _show_warnings(status)


def _show_stages(status: Status) -> None:
    rows = [
        [
            it.name,
            f"{it.items:,}",
            f"{it.responses:,}",
            money(it.spent_cents),
            percent(it.expected_accuracy) if it.expected_accuracy else "",
            it.reason or ("At work." if it.is_at_work else "Waiting."),
        ]
        for it in status.stages
    ]
    if rows:
        show_table(["Stage", "Items", "Responses", "Spent", "Expected", ""], rows)


def _show_warnings(status: Status) -> None:
    if status.advice:
        say(status.advice, "yellow")
    for each in status.stuck[:_MOST_LISTED]:
        say(f"  {each.state.capitalize()}: {each.description} Key: {each.key}", "yellow")
    if len(status.stuck) > _MOST_LISTED:
        say(f"  `status --json` lists all {len(status.stuck):,}.")
    if any(each.state != "owed" for each in status.stuck):
        say("  Look for each on the market, then: crowdpilot settle NAME KEY paid|resend|drop")


def show_campaigns(statuses: Sequence[Status]) -> None:
    if not statuses:
        say("There are no campaigns here. `crowdpilot init DIR` writes one.")
        return
    rows = [[s.name, s.state, f"{s.items:,}", f"{s.responses:,}", _spending(s)] for s in statuses]
    show_table(["Name", "State", "Items", "Responses", "Money"], rows)


def show_summary(summary: Summary, out: Path) -> None:
    status, target = summary.status, summary.target_accuracy
    say(f"{status.name}: {status.state}. {status.reason}", "bold")
    per_answer = status.responses / max(summary.answered, 1)
    missed = target and (summary.expected_accuracy or 0) < target
    facts: dict[str, object] = {
        "Answered": f"{summary.answered:,} of {summary.questions:,} questions"
    }
    for name, counts in summary.answers.items():
        commonest = ", ".join(f"{answer} {count:,}" for answer, count in list(counts.items())[:8])
        facts["Answers" if len(summary.answers) == 1 else f"Answers to {name}"] = (
            summary.headlines.get(name, commonest)
        )
    facts |= {
        "Responses": f"{status.responses:,}, or {per_answer:.2f} an answer",
        "Not counted": ", ".join(f"{count:,} ({why})" for why, count in summary.uncounted.items()),
        "Expected accuracy": (summary.expected_accuracy or not summary.headlines)
        and percent(summary.expected_accuracy)
        + (f", short of the target of {percent(target)}" if missed else ""),
        **summary.crowd_facts,
        "True accuracy": summary.true_accuracy is not None and percent(summary.true_accuracy),
        "Money": _spending(status),
        "Owed to workers": status.owed_cents and money(status.owed_cents),
        "Hourly pay": _hourly(status),
    }
    _show_facts(facts)
    _show_stages(status)
    for name, count in summary.outdated.items():
        say(
            f"In stage {name!r}, {count:,} item(s) were judged on an earlier answer that has "
            "changed since. `crowdpilot explain` shows what workers saw.",
            "yellow",
        )
    _show_warnings(status)
    say(f"{summary.crowd_note or ''} The results are in {out}.".strip())


def show_comparison(summaries: Mapping[str, Summary]) -> None:
    rows = [
        [
            name,
            f"{each.status.responses / each.questions:.2f}",
            money(each.status.spent_cents),
            percent(each.expected_accuracy),
            percent(each.true_accuracy),
        ]
        for name, each in summaries.items()
    ]
    show_table(
        ["On the simulated crowd", "Votes an item", "Spent", "Expected", "True accuracy"], rows
    )


@contextmanager
def waiting() -> Iterator[Callable[[str], None]]:
    with Console(stderr=True).status("Reading") as spinner:
        yield lambda doing: spinner.update(Text(printable(doing)))


def show_scores(scores: Sequence[Score]) -> None:
    error_name = scores[0].error_name if scores else None
    rows = [
        [
            each.method,
            *(["" if each.error is None else f"{each.error:.4g}"] if error_name else []),
            percent(each.accuracy),
            percent(each.expected_accuracy),
            f"{each.calibration_error:.3f}",
            f"{each.seconds:.2f}",
        ]
        for each in scores
    ]
    own = [error_name.capitalize()] if error_name else []
    show_table(["Method", *own, "Accuracy", "Expected", "Calibration error", "Seconds"], rows)
    if scores:
        say(f"Scored on {scores[0].scored:,} answers.")


def show_trust(worker: Worker) -> None:
    if trust := worker.trust:
        say(
            f"{worker.worker}: {trust.band}. Trust {percent(trust.mean)} ({percent(trust.low)} to "
            f"{percent(trust.high)}) from {trust.ratings:,} rating(s); "
            f"plain mean {trust.plain_mean:.2f}."
        )


def show_stories(stories: Sequence[Story]) -> None:
    for story in stories:
        say(f"{story.item}: {story.prompt}", "bold")
        _show_facts(story.shown)
        for line in story.narrative:
            say(f"  {line}")
        for step in story.steps:
            say(f"  {_describe(step)}", "dim" if hasattr(step, "asks") else "")
        say(f"  {story.outcome}\n" if story.outcome else "")


def _describe(step: VoteStep | DecisionStep) -> str:
    from crowdpilot.reports.explain import DecisionStep

    if isinstance(step, DecisionStep):
        return f"  {f'Asked for {step.asks}' if step.asks else 'Stopped'}: {step.reason}."
    said = (
        f"{step.worker} (skill {step.skill:.0%}) said {json.dumps(step.label, ensure_ascii=False)}"
    )
    if step.not_counted:
        return f"{said}; not counted: {step.not_counted}."
    return f"{said}; belief: {step.answer}, {percent(step.confidence)}."


def show_audit(audit: Audit) -> None:
    for problem in audit.problems[:_MOST_LISTED]:
        say(problem, "red")
    if audit.ok:
        say(
            f"The ledger and the market agree: {audit.payments:,} payments, "
            f"{money(audit.spent_cents)} in all."
        )
    else:
        say(f"{len(audit.problems):,} problem(s) found.")
    if audit.unsettled:
        say(f"{audit.unsettled:,} request(s) are still under way.")


def _waiting_cost(lineup: Lineup, place_cents: int, shift_seconds: float) -> str:
    cost = lineup.adapter.quote_bonus(lineup.wage_cents) + round(place_cents * 3600 / shift_seconds)
    return (
        f"earns {money(lineup.wage_cents)} an hour, and costs {money(cost)} with rewards and fees"
    )


def show_check(check: Check) -> None:
    lineup, items = check.draft.lineup, check.draft.items
    spec, offer, budget = lineup.spec, lineup.first_offer, lineup.spec.limits.budget
    say(f"{spec.name} is ready to run.", "bold")
    cents, questions = lineup.adapter.quote_place(offer, 1), len(items) * len(lineup.kinds)
    affordable = (budget or 0) // cents * offer.page_size if cents else 0
    _show_facts(
        {
            "Items": f"{len(items):,}",
            "Earlier responses": check.draft.earlier_responses
            and f"{len(check.draft.earlier_responses):,}",
            "Market": f"{spec.market.adapter}. {lineup.adapter.crowd_note or ''}",
            "A page": cents and f"{offer.page_size} questions for {money(cents)}, fees included",
            "A waiting worker": cents
            and spec.retainer
            and not spec.borrows
            and _waiting_cost(lineup, cents, spec.retainer.shift),
            "The budget buys": cents
            and not spec.retainer
            and check.changes is None
            and len(lineup.pay_groups) == len(lineup.stages) == 1
            and f"{affordable:,} responses, or {affordable / questions:.2f} a question",
        }
    )
    first = next(iter(items.values()), {})
    unknown = "(from earlier responses)" if items else "(from each item)"
    for kind in (each for stage in lineup.chain for each in stage.asked.values()):
        cells = {column: first.get(column, unknown) for column in kind.columns}
        form = kind.form({**first, **cells})
        say(f"\n{form.prompt}", "bold")
        _show_facts(cells)
        _show_facts({"Options": "several like this" if form.sides else " | ".join(form.options)})
    if check.changes is not None:
        say("\nA campaign of this name is stored, and `run` would resume it.")
        show_changes(check.changes)
