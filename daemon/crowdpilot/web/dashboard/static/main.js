import { call, token } from "./api.js";
import { campaignPage, statePill } from "./campaign.js";
import { count, draw, h, money, percent, showTrouble } from "./ui.js";

const POLL_MILLISECONDS = 2000;
let page, timer, latest;

function listPage(isFirstView) {
  const node = h("");
  const row = (each) => h("tr",
    h("th", { scope: "row" }, h("a", { href: `#${encodeURIComponent(each.name)}` }, each.name)),
    h("td.left", statePill(each.state)),
    [count(each.items), count(each.responses), percent(each.expected_accuracy),
      each.budget_cents == null ? "–" : `${money(each.spent_cents)} of ${money(each.budget_cents)}`,
    ].map((cell) => h("td", cell)));
  const table = (all) => h(".card.scrolls", h("table",
    h("thead", h("tr", h("th", "Campaign"), h("th.left", "State"),
      ["Items", "Responses", "Expected accuracy", "Spent"].map((name) => h("th", name)))),
    h("tbody", all.map(row))));
  const empty = h("p.card.empty", "There are no campaigns here. “crowdpilot submit FILE” adds one.");
  return {
    node,
    async refresh() {
      const all = await call("GET", "api/campaigns");
      if (isFirstView && all.length === 1) location.replace(`#${encodeURIComponent(all[0].name)}`);
      else draw(node, all, () => [h("h1", "Campaigns"), all.length ? table(all) : empty]);
      isFirstView = false;
    },
  };
}

function route() {
  token();
  const name = decodeURIComponent(location.hash.slice(1));
  page = name ? campaignPage(name) : listPage(!page);
  document.title = name ? `${name} · Crowdpilot` : "Crowdpilot";
  document.querySelector("main").replaceChildren(page.node);
  refresh();
}

// `event` is set when the requester has just done something.
async function refresh(event) {
  clearTimeout(timer);
  const started = (latest = performance.now());
  try {
    await page.refresh(Boolean(event));
    showTrouble("");
  } catch (error) {
    showTrouble(error.message);
  }
  // The reports of a large campaign are slow, and must leave the loop most of its time.
  const pause = Math.max(POLL_MILLISECONDS, 5 * (performance.now() - started));
  if (latest === started && !document.hidden) timer = setTimeout(refresh, pause);
}

addEventListener("hashchange", route);
addEventListener("refresh", refresh);
addEventListener("visibilitychange", () => document.hidden || refresh());
route();
