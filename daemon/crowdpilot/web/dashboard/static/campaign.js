import { campaignApi } from "./api.js";
import { doubtfulTab, flaggedTab, reviewedTab } from "./cases.js";
import { accuracyChart } from "./chart.js";
import { editLimits, endCampaign, invite } from "./dialogs.js";
import { reportCards } from "./report.js";
import { spotCheckCard } from "./spot-check.js";
import { button, count, draw, h, meter, money, percent, plural, save } from "./ui.js";
import { stagesCard } from "./stages.js";
import { workersTab } from "./workers.js";

export const statePill = (state) => h(`span.pill.${state}`, state);

export function campaignPage(name) {
  const api = campaignApi(name);
  const [heading, notices, figures, chart, panel, stages] = ["heading", "notices", "figures", "plot", "panel", "stages"].map((it) => h(`.${it}`));
  const spotCheck = spotCheckCard(api), made = reportCards(api);
  const tabs = { Workers: workersTab(api), Doubtful: doubtfulTab(api), Flagged: flaggedTab(api), "Set by you": reviewedTab(api) };
  let overview, open, readAt, reportedAt;

  const select = (label) => {
    open = tabs[label];
    for (const each of switches) each.setAttribute("aria-pressed", each.textContent === label);
    panel.replaceChildren(open.node);
  };
  const switches = Object.keys(tabs).map((label) => button("", label, () => select(label)));
  select("Workers");

  const drawChart = () => overview && draw(chart, [overview.history, overview.target_accuracy, chart.clientWidth],
    () => accuracyChart(overview, chart.clientWidth));
  new ResizeObserver(drawChart).observe(chart);

  const chartCard = h("section.card", h("h2", "Expected accuracy against spend"), chart);
  const checks = h(".columns", chartCard, spotCheck.node);
  const node = h("", { hidden: true }, heading, notices, figures, stages, made.node, checks,
    h("section.card", h("nav.tabs", { "aria-label": "Details" }, switches), panel));

  return {
    node,
    async refresh(isAsked) {
      overview = await api.get("");
      const { status } = overview;
      const hasAccuracy = !overview.is_workflow || status.expected_accuracy != null;
      node.hidden = false;
      checks.hidden = switches.find((it) => it.textContent === "Doubtful").hidden = !hasAccuracy;
      draw(heading, [status.state, overview.link], () => title(api, () => overview));
      draw(notices, warnings(overview), (all) => all.map(([tone, text]) => h(`p.banner.${tone}`, text)));
      draw(figures, [status, overview.share_complete], () => [progress(overview), hasAccuracy && accuracy(overview), spending(status), status.pool ? pool(status) : crowd(status)]);
      stages.hidden = !status.stages.length;
      draw(stages, status.stages, () => stagesCard(status));
      drawChart();
      const version = JSON.stringify([overview.version, status.state, status.spent_cents, status.workers]);
      if (overview.is_workflow && (isAsked || reportedAt !== version)) await made.refresh();
      reportedAt = version;
      spotCheck.node.hidden = Object.values(made.reports).some((it) => it.compares_items);
      await spotCheck.refresh();
      if (readAt === version && !open.isStale && !isAsked) return;
      const tab = open;
      await tab.refresh({ status, hasAccuracy, reports: made.reports }, isAsked);
      if (tab === open) readAt = version;
    },
  };
}

function title(api, latest) {
  const { status, market, link, preview_link, can_invite } = latest();
  const become = (state) => () => api.send("PUT", "state", { state });
  const isOver = status.state.startsWith("cancel");
  return [
    h(".name", h("h1", status.name), statePill(status.state), h("span.quiet", market)),
    h(".actions",
      status.state === "running" && button("", "Pause", become("paused")),
      status.state === "paused" && button(".primary", "Resume", become("running")),
      !isOver && button("", status.budget_cents == null ? "Limits" : "Budget", () => editLimits(api, latest().status)),
      !isOver && status.state !== "done" && button("", "End", () => endCampaign(api)),
      button("", "Download", async () => save(await api.blob("export"), `${status.name}.zip`))),
    h(".links",
      link && [h("span.quiet", "Link to share"), h("code", link)],
      h("a", { href: preview_link, target: "_blank" }, "Preview"),
      can_invite && button(".plain", "Invite", () => invite(api))),
  ];
}

function warnings({ status, unattended, crowd_note }) {
  return [
    ["note", status.state !== "running" && status.reason],
    ["note", status.advice],
    ["note", crowd_note],
    ["warn", status.market_trouble],
    ["warn", unattended && "No runner is working on this campaign. Start “crowdpilot run” or “crowdpilot serve”, with --live if it pays real money."],
    ["bad", status.stuck.length && `${plural(status.stuck.length, "request")} to the market need you. See “crowdpilot status”.`],
  ].filter(([, text]) => text);
}

const figure = (label, value, ...rest) => h("section.card.figure", h("h2", label), h("p.value", value), rest);

function progress({ status, share_complete }) {
  const each = (status.responses / (status.items || 1)).toFixed(1);
  return figure("Progress", percent(share_complete, 0), meter(share_complete),
    h("p.quiet", `${plural(status.items, "item")}, ${each} responses each`));
}

function accuracy({ status, target_accuracy }) {
  return figure("Expected accuracy", percent(status.expected_accuracy), meter(status.expected_accuracy),
    h("p.quiet", target_accuracy ? `The target is ${percent(target_accuracy, 0)}` : "Of the answers so far"));
}

function spending({ budget_cents: budget, spent_cents: spent, reserved_cents: reserved, response_cap: cap, responses: all, imported, pending }) {
  const responses = all - imported;
  if (budget != null) {
    return figure("Spent", [money(spent), h("small", ` of ${money(budget)}`)], meter(spent / budget, reserved / budget),
      h("p.quiet", `${money(reserved)} reserved, ${money(budget - spent - reserved)} left`));
  }
  const left = cap ? `${count(Math.max(cap - responses - pending, 0))} left` : "no limit";
  return figure("Responses", [count(responses), cap && h("small", ` of ${count(cap)}`)],
    cap ? meter(responses / cap, pending / cap) : meter(), h("p.quiet", `${count(pending)} in hand, ${left}`));
}

function crowd({ workers, responses, responses_per_worker: cap, hourly_cents: hourly }) {
  const each = responses / (workers || 1);
  return figure("Workers", count(workers), cap ? meter(each / cap) : meter(),
    h("p.quiet", `${each.toFixed(0)} responses each${cap ? `, of ${count(cap)} allowed` : ""}`),
    hourly != null && h("p.quiet", `${money(hourly)} an hour at the median`));
}

function pool({ name, pool: { name: owner, state, size, waiting, working, miss_rate: missed } }) {
  return figure("Waiting", [count(waiting), h("small", ` of ${count(size)}`)], meter(size ? Math.min(waiting / size, 1) : 0),
    h("p.quiet", `${count(working)} at work${missed == null ? "" : `, ${percent(missed)} of items found nobody`}`),
    owner !== name && h("p.quiet", `The pool ${owner} is ${state}`));
}
