import { readable } from "./answers.js";
import { ask, button, count, draw, h, percent, plural, save } from "./ui.js";

const AT_FIRST = 10, AT_MOST = 1000;

// What a workflow has made so far. `reports` is empty in any other campaign.
export function reportCards(api) {
  const node = h(".reports", { hidden: true }), views = new Map();
  let most = AT_FIRST;
  const more = () => most < AT_MOST && button(".plain", "Show more", () => (most = Math.min(most * 5, AT_MOST)));
  const cards = {
    node,
    reports: {},
    async refresh() {
      cards.reports = await api.get("reports", { most });
      for (const [name, report] of Object.entries(cards.reports)) {
        if (!views.has(name)) views.set(name, reportCard(api, more));
        views.get(name).show(report);
      }
      const names = Object.keys(cards.reports);
      node.hidden = !names.length;
      draw(node, names, () => names.map((name) => views.get(name).node));
    },
  };
  return cards;
}

function reportCard(api, more) {
  const headline = h(""), tabs = h("nav.tabs.scrolls", { "aria-label": "Results" }), panel = h("");
  // By path, the branches that the requester has folded or unfolded. They stay so as the tree grows.
  const unfolded = new Map();
  let report, chosen;

  const itemButton = (item) => button(".plain.item", report.captions[item] ?? item, () => tellStory(api, item), { dir: "auto", title: item });
  const footer = (shown, total, file) => h(".actions.foot",
    total > shown && [h("span.quiet", `The first ${count(shown)} of ${count(total)}`), more()],
    button(".plain", `Download ${file}`, async () => save(await api.blob("export", { table: file }), file)));

  const contents = ({ branches, items, total }, path) => [
    branches.map((it) => branch(it, [...path, it.name])),
    items.length > 0 && h("ul", items.map((it) => h("li", itemButton(it))),
      total > items.length && h("li", h("span.quiet", `and ${count(total - items.length)} more `), more())),
  ];
  const branch = (twig, path) => {
    const key = JSON.stringify(path), ontoggle = ({ target }) => unfolded.set(key, target.open);
    return h("details", { open: unfolded.get(key) ?? twig.branches.length > 0, ontoggle },
      h("summary", h("b", { dir: "auto" }, twig.name), " ", h("span.quiet", plural(twig.size, "item"))), contents(twig, path));
  };

  const views = () => [
    report.tree?.size > 0 && ["Taxonomy", report.tree, (tree) => [h(".tree", contents(tree, [])), footer(0, 0, "taxonomy.json")]],
    ...Object.entries(report.tables).map(([name, rows]) => [name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), rows,
      ({ rows, total }) => [table(Object.keys(rows[0]), rows), footer(rows.length, total, `${name}.csv`)]]),
    ["Answers", [report.answers, report.answered], ([answers, total]) => (total
      ? [answerTable(answers, itemButton), footer(answers.length, total, "answers.csv")]
      : h("p.empty", "There is no answer yet."))],
  ].filter(Boolean);

  function show(latest) {
    report = latest;
    const all = views(), labels = all.map(([label]) => label);
    const [label, data, build] = all.find(([it]) => it === chosen) ?? all[0];
    draw(headline, report.headline, (text) => text && h("p.headline", { dir: "auto" }, text));
    draw(tabs, [labels, label], () => labels.map((it) =>
      h("button", it, { "aria-pressed": String(it === label), onclick: () => ((chosen = it), show(report)) })));
    draw(panel, [label, data], () => build(data));
  }
  return { node: h("section.card.report", h("h2", "Results"), headline, tabs, panel), show };
}

function table(columns, rows) {
  const isNumber = (column) => rows.every((row) => row[column] == null || typeof row[column] === "number");
  const style = Object.fromEntries(columns.map((it) => [it, isNumber(it) ? "" : ".words"]));
  const cell = (value) => (value == null ? "–" : value instanceof Node ? value : h("span", { dir: "auto" }, readable(value)));
  return h(".scrolls", h("table",
    h("thead", h("tr", columns.map((it) => h(`th${style[it]}`, it.replaceAll("_", " "))))),
    h("tbody", rows.map((row) => h("tr", columns.map((it) => h(`td${style[it]}`, cell(row[it]))))))));
}

function answerTable(answers, itemButton) {
  const isVouchedFor = answers.some((it) => it.confidence != null && !it.gold);
  const rows = answers.map((it) => ({ ...it, item: itemButton(it.item), confidence: it.gold ? "gold" : percent(it.confidence, 0) }));
  return table(["item", "answer", ...(isVouchedFor ? ["confidence"] : []), "responses"], rows);
}

export const narration = ({ narrative, outcome }) => [
  narrative.map((it) => h("li.told", { dir: "auto" }, it)),
  outcome && h("li.quiet", outcome),
];

async function tellStory(api, item) {
  const [story] = await api.get("explain", { item });
  const shown = Object.values(story.shown).filter((it) => it.trim());
  ask({ title: `Item ${item}`, body: [h(".subject", shown.map((it) => h("p.text", { dir: "auto" }, it))), h("ol.story", narration(story))] });
}
