import { h } from "./ui.js";

// What a worker saw of an item. A local file needs the token, so it is fetched and not linked.
export function subject(api, { key, shown, media, form }) {
  const filled = (cells) => Object.keys(cells).filter((column) => cells[column].trim());
  const text = (said) => h("p.text", { dir: "auto" }, said);
  const exhibits = (cells, isComparison, side = "") => filled(cells).map((column, _, all) => h("",
    all.length > 1 && (isComparison || !media[column]) && h("span.quiet.block", column),
    media[column] ? player(api, { key, column, side }, media[column], cells[column]) : text(cells[column])));
  const columns = filled(shown);
  const isComparison = columns.length > 1 && media[columns.at(-1)] === media[columns.at(-2)];
  return h(isComparison ? ".subject.comparison" : ".subject", exhibits(shown, isComparison),
    form.start && h(".whole", h("span.quiet.block", "The text to edit"), text(form.start)),
    form.sides.length > 0 && h(".whole.sides", form.sides.map((it) => h("", exhibits(it.shown, false, it.option)))));
}

function player(api, query, medium, source) {
  // No file name in the text: it could give the answer away in a blind check.
  const node = h(medium === "image" ? "img" : medium, medium === "image" ? { alt: "The item's image" } : { controls: true, preload: "none" });
  if (/^\s*https?:\/\//i.test(source)) return Object.assign(node, { src: source.trim() });
  const load = () => api.blob("media", query).then(
    async (blob) => (node.src = await safeUrl(blob)),
    (error) => node.replaceWith(h("p.quiet", error.message)));
  if (medium === "image") return load(), node;
  return h("button", `Load the ${medium}`, { type: "button", onclick: ({ target }) => (target.replaceWith(node), load()) });
}

// A blob's URL shares our origin, so an SVG opened from one could run scripts beside the token.
function safeUrl(blob) {
  if (!blob.type.includes("svg")) return URL.createObjectURL(blob);
  return new Promise((resolve) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.readAsDataURL(blob);
  });
}
