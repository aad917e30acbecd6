import { count, h, money, percent, svg } from "./ui.js";

const HEIGHT = 250, LEFT = 44, RIGHT = 18, TOP = 12, BOTTOM = 26;

// Round steps that cover zero to `most`, about `wanted` of them.
function ticks(most, wanted) {
  const rough = Math.max(most / wanted, 1), unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  return Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, at) => at * step);
}

export function accuracyChart({ history, status, target_accuracy: target, is_workflow }, width) {
  if (history.length < 2 || !width) return h("p.empty", "The chart starts with the first responses.");
  const isPaid = status.budget_cents != null, label = isPaid ? money : count;
  const cost = (point) => (isPaid ? point.cost_cents : point.responses);
  const across = ticks(Math.max(...history.map(cost)), width / 110);
  const lowest = Math.min(...history.map((it) => it.expected_accuracy), target ?? 1);
  const up = ticks(100 - 100 * lowest + 1, 4).map((step) => 1 - step / 100).filter((it) => it >= 0);
  const x = (value) => LEFT + ((width - LEFT - RIGHT) * value) / across.at(-1);
  const y = (share) => TOP + ((HEIGHT - TOP - BOTTOM) * (1 - share)) / (1 - up.at(-1));
  const line = history.map((it) => `${x(cost(it))},${y(it.expected_accuracy)}`).join(" ");
  const [first, last] = [history[0], history.at(-1)], floor = HEIGHT - BOTTOM;
  // A workflow's questions are its own steps, so the share that is answered says nothing of the items.
  const covered = !is_workflow && history.find((it) => it.answered_share >= 1);

  const describe = (it) =>
    `${percent(it.expected_accuracy)} after ${label(cost(it))}${isPaid ? "" : " responses"}${is_workflow ? "" : `, with ${percent(it.answered_share, 0)} of questions answered`}.`;
  const caption = h("p.quiet"), dot = svg("circle.dot", { r: 4.5 });
  const point = (it) => {
    caption.textContent = describe(it);
    dot.setAttribute("cx", x(cost(it)));
    dot.setAttribute("cy", y(it.expected_accuracy));
  };
  const distance = (it, event) => Math.abs(x(cost(it)) - event.offsetX);
  point(last);

  return [
    svg("svg", {
      width, height: HEIGHT, role: "img", "aria-label": describe(last),
      onpointermove: (event) => point(history.reduce((a, b) => (distance(a, event) < distance(b, event) ? a : b))),
      onpointerleave: () => point(last),
    },
      up.map((share) => [
        svg("line.grid", { x1: LEFT, x2: width - RIGHT, y1: y(share), y2: y(share) }),
        svg("text", { x: LEFT - 8, y: y(share) + 4, "text-anchor": "end" }, percent(share, 0)),
      ]),
      across.map((value) => svg("text", { x: x(value), y: HEIGHT - 6, "text-anchor": "middle" }, label(value).replace(/\.00$/, ""))),
      svg("polygon.area", { points: `${x(cost(first))},${floor} ${line} ${x(cost(last))},${floor}` }),
      covered && [
        svg("line.guide", { x1: x(cost(covered)), x2: x(cost(covered)), y1: TOP, y2: floor }),
        svg("text", { x: x(cost(covered)) - 6, y: floor - 8, "text-anchor": "end" }, "all answered"),
      ],
      target && [
        svg("line.guide.target", { x1: LEFT, x2: width - RIGHT, y1: y(target), y2: y(target) }),
        svg("text.target", { x: LEFT + 6, y: y(target) - 5 }, "target"),
      ],
      svg("polyline.line", { points: line }),
      dot),
    caption,
  ];
}
