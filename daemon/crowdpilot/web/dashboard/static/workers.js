import { exclude, rate } from "./dialogs.js";
import { button, count, draw, h, meter, money, percent } from "./ui.js";

const AT_FIRST = 10;

export function workersTab(api) {
  const node = h(".scrolls");
  let workers = [], isPaid = false, hasAccuracy = true, order = ["responses", -1], shown = AT_FIRST;

  const columns = () => [
    ["worker", "Worker", (it) => [it.worker, it.excluded && h("span.quiet.block", it.excluded)]],
    ["responses", "Responses", (it) => count(it.responses)],
    ...(hasAccuracy ? [["skill", "Skill", (it) => h(".skill", it.skill != null && meter(it.skill), percent(it.skill, 0))]] : []),
    ["seconds_per_question", "Seconds a question", (it) => it.seconds_per_question?.toFixed(1) ?? "–"],
    ...(workers.some((it) => it.trust) ? [["trusted", "Trust", (it) => trust(it.trust)]] : []),
    ...(isPaid ? [["paid_cents", "Paid", (it) => money(it.paid_cents)], ["hourly_cents", "Hourly pay", (it) => money(it.hourly_cents)]] : []),
  ];
  const sortBy = (key) => {
    order = [key, order[0] === key ? -order[1] : 1];
    show();
  };
  const compare = (a, b) => {
    const [x, y] = [a[order[0]], b[order[0]]];
    return (x == null) - (y == null) || order[1] * ((x > y) - (x < y));
  };
  const header = ([key, label]) => h("th", { "aria-sort": order[0] === key && (order[1] > 0 ? "ascending" : "descending") },
    h("button.plain", label, { onclick: () => sortBy(key) }));
  const about = ({ worker }, verb) => ({ "data-about": `${verb} ${worker}`, "aria-label": `${verb} ${worker}` });
  const row = (it) => h(it.excluded ? "tr.excluded" : "tr", columns().map(([, , cell]) => h("td", cell(it))),
    h("td", button(".plain", "Rate", () => rate(api, it.worker), about(it, "Rate")), "\u2003", it.excluded
      ? button(".plain", "Readmit", () => api.send("PUT", "exclusions", { worker: it.worker, excluded: false }), about(it, "Readmit"))
      : button(".plain", "Exclude", () => exclude(api, it.worker), about(it, "Exclude"))));

  function show() {
    draw(node, [workers.toSorted(compare).slice(0, shown), workers.length, order, hasAccuracy], ([rows]) => rows.length
      ? [h("table", h("thead", h("tr", columns().map(header), h("td"))), h("tbody", rows.map(row))),
        workers.length > shown && h("button.more", `Show more of ${count(workers.length)}`, { onclick: () => ((shown *= 5), show()) })]
      : h("p.empty", "Nobody has come yet."));
  }

  return {
    node,
    async refresh(campaign) {
      workers = (await api.get("workers")).map((it) => ({ ...it, trusted: it.trust?.mean }));
      isPaid = campaign.status.budget_cents != null;
      hasAccuracy = campaign.hasAccuracy;
      show();
    },
  };
}

function trust(rated) {
  if (!rated) return "–";
  const range = `${percent(rated.low, 0)} to ${percent(rated.high, 0)}`;
  return [`${percent(rated.mean, 0)}, ${rated.band}`, h("span.quiet.block", `${range}; plain mean ${rated.plain_mean.toFixed(2)}`)];
}
