import { count, h, money, percent } from "./ui.js";

export function stagesCard({ stages, budget_cents }) {
  const columns = [
    ["Stage", (it) => h("b", it.name)],
    ["Items", (it) => count(it.items)],
    ["Responses", (it) => count(it.responses)],
    budget_cents != null && ["Spent", (it) => money(it.spent_cents)],
    ["Expected accuracy", (it) => (it.expected_accuracy ? percent(it.expected_accuracy) : "")],
    ["", (it) => (it.is_at_work ? h("span.pill.running", "at work") : h("span.quiet", it.reason || "Waiting."))],
  ].filter(Boolean);
  return h("section.card", h("h2", "Stages"), h(".scrolls", h("table",
    h("thead", h("tr", columns.map(([name]) => h(name ? "th" : "td", name)))),
    h("tbody", stages.map((it) => h("tr", columns.map(([, cell]) => h("td", cell(it)))))))));
}
