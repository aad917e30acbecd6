import { answerButtons, readable } from "./answers.js";
import { narration } from "./report.js";
import { subject } from "./subject.js";
import { button, draw, h, percent, plural } from "./ui.js";

const AT_FIRST = 10;

export const doubtfulTab = (api) => casesTab(api, "doubtful", "No answer is in doubt.");
export const flaggedTab = (api) => casesTab(api, "flagged", "Nobody has flagged or commented on anything.");
export const reviewedTab = (api) => casesTab(api, "reviewed", "You have set no answer yet.");

function casesTab(api, part, whenEmpty) {
  const list = h(""), footer = h("");
  let most = AT_FIRST, rows = new Map();
  const more = () => (most = Math.min(most * 3, 1000));
  const tab = {
    node: h("", list, footer),
    async refresh({ reports }, isAsked) {
      const cases = await api.get(part, { most });
      // Rows must not move under a pointer that is about to set an answer.
      const isInUse = list.matches(":hover") && matchMedia("(hover: hover)").matches;
      const keys = cases.map((it) => it.asked.key);
      tab.isStale = isInUse && !isAsked && rows.size > 0 && String(keys) !== String([...rows.keys()]);
      if (tab.isStale) return;
      rows = new Map(cases.map((it) => [it.asked.key, rows.get(it.asked.key) ?? caseRow(api, it, reports, part)]));
      cases.forEach((it) => rows.get(it.asked.key).show(it));
      draw(list, keys, () => (keys.length ? keys.map((key) => rows.get(key).node) : h("p.empty", whenEmpty)));
      draw(footer, keys.length === most && most < 1000, (hasMore) => hasMore && button(".more", "Show more", more));
    },
  };
  return tab;
}

function caseRow(api, { asked, answer: { item, question }, in_workflow: isWorkflow }, reports, part) {
  // A workflow vouches only for its doubtful answers, and takes gold only on a plain question of the file's.
  const isTally = isWorkflow && part !== "doubtful";
  const canSet = !isWorkflow || reports[question]?.compares_items === false;
  const verdict = h(""), story = h("ol.story");
  const why = h("details", { ontoggle: () => tell() }, h("summary", "Why?"), story);
  const send = (method, part, more) => () => api.send(method, part, { item, question, ...more });
  async function tell() {
    if (!why.open) return;
    const stories = await api.get("explain", { item });
    const told = stories.find((it) => it.question === question) ?? stories[0];
    draw(story, told, () => [told.steps.map(step), narration(told)]);
  }
  const row = {
    node: h("article.case", subject(api, asked), h("", h("p.quiet", item), h("h3", { dir: "auto" }, asked.form.prompt), verdict, why)),
    show(found) {
      draw(verdict, found, ({ answer, comments, stopped }) => (tell(), [
        h("p", isTally && !answer.gold ? `${plural(answer.responses, "response")}.` : conclusion(answer), " ", stopped && h("span.pill.paused", "no longer asked")),
        comments.map((it) => h("blockquote", h("span.quiet.block", `${it.worker} ${it.flagged ? "flagged it" : "commented"}`), h("span", { dir: "auto" }, it.comment))),
        h(".actions", canSet && [{ role: "group", "aria-label": "Set the answer" }, h("span.quiet", "Set the answer")],
          canSet && answerButtons(api, asked, (given) => send("PUT", "gold", { answer: given })(), { style: ".small", start: answer.answer, isSet: Boolean(answer.gold) }),
          stopped && !answer.gold && button(".plain", "Ask again", send("POST", "reopen"))),
      ]));
    },
  };
  return row;
}

function conclusion({ answer, confidence, responses, gold }) {
  if (answer == null) return "No answer yet.";
  return [h("b", readable(answer)), gold ? ", set by you." : `, ${percent(confidence, 0)} sure after ${plural(responses, "response")}.`];
}

function step(it) {
  if ("asks" in it) return h("li.quiet", `${it.asks ? `Asked for ${it.asks}` : "Stopped"}: ${it.reason}.`);
  const said = [`${it.worker} (skill ${percent(it.skill, 0)}) `, it.label == null ? "skipped" : ["said ", h("b", readable(it.label))]];
  if (it.not_counted) return h("li", said, it.label == null ? "." : `. Not counted: ${it.not_counted}.`);
  return h("li", said, `. Belief: ${readable(it.answer)}, ${percent(it.confidence, 0)}.`);
}
