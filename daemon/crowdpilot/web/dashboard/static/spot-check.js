import { answerButtons } from "./answers.js";
import { subject } from "./subject.js";
import { ask, button, draw, h, meter, percent } from "./ui.js";

export function spotCheckCard(api) {
  const body = h("");
  const start = () => ask({
    title: "Start a spot check",
    body: [
      h("p", "You answer a random sample without seeing the crowd's answers. Yours then replace them."),
      h("label", "Questions", h("input", { name: "size", type: "number", min: 1, max: 1000, value: 30, required: true })),
      h("p.quiet", "Near 90%, 30 questions measure accuracy to about 12 points, 100 to 6, and 400 to 3."),
    ],
    confirm: "Start",
    action: ({ size }) => api.send("POST", "spot-check", { size: Number(size) }),
  });

  const invitation = () => [
    h("p", "The model learns from how workers agree, so it cannot see a mistake that they share."),
    h("p", "Judge a random sample blind, and see the measured accuracy beside its claim."),
    button(".primary", "Start a spot check", start),
  ];

  // The tally stays hidden until the end, as it would tell what the crowd said.
  const judging = ({ question, size, right, wrong, passed }) => {
    const done = right + wrong + passed;
    const judge = (answer) => api.send("PUT", "spot-check/judgements", { key: question.key, answer });
    return [
      h("p.quiet", `Question ${done + 1} of ${size}`), meter(done / size),
      subject(api, question), h("h3", { dir: "auto" }, question.form.prompt),
      h(".actions", answerButtons(api, question, judge),
        button(".plain", "Cannot tell", () => judge(null)), button(".plain", "Start again", start)),
    ];
  };

  return {
    node: h("section.card.spot", h("h2", "Spot check"), body),
    async refresh() {
      draw(body, await api.get("spot-check"), (check) =>
        (!check ? invitation() : check.question ? judging(check) : [outcome(check), button("", "Check again", start)]));
    },
  };
}

function outcome({ measured, interval, claimed, right, wrong, passed }) {
  if (measured == null) return h("p", "You could not tell on any of them, so nothing was measured.");
  const [low, high] = interval, least = Math.floor(10 * Math.min(low, claimed, 0.5)) / 10;
  const place = (selector, from, to = from) => {
    const mark = h(selector);
    mark.style.left = `${(100 * (from - least)) / (1 - least)}%`;
    if (to > from) mark.style.width = `${(100 * (to - from)) / (1 - least)}%`;
    return mark;
  };
  const [tone, finding] = claimed > high ? ["warn", "The model is too sure of itself."]
    : claimed < low ? ["note", "The answers are better than the model thinks."]
      : high - low > 0.3 ? ["note", "That is too few to test the claim."]
        : ["good", "The claim lies within the interval."];
  return [
    h(".pair",
      h("", h("p.quiet.key.measured", "Measured"), h("p.value", percent(measured))),
      h("", h("p.quiet.key.claimed", "The model's claim"), h("p.value", percent(claimed)))),
    h(".scale", { "aria-hidden": "true" }, place("span.range", low, high), place("span.measured", measured), place("span.claimed", claimed)),
    h(".ends.quiet", { "aria-hidden": "true" }, h("span", percent(least, 0)), h("span", "100%")),
    h("p", `${right} of ${right + wrong} were right${passed ? `, leaving out ${passed} that you could not tell` : ""}. `,
      `The 95% interval is ${percent(low, 0)} to ${percent(high, 0)}.`),
    h(`p.banner.${tone}`, finding),
  ];
}
