import { h } from "./ui.js";

// What a worker saw of an item. A local file needs the token, so it is fetched and not linked.
export function subject(api, { key, shown, media }) {
  return h(".subject", Object.entries(shown).filter(([, text]) => text.trim()).map(([column, text], _, all) => {
    const medium = media[column];
    if (!medium) return h("p.text", { dir: "auto" }, all.length > 1 && h("span.quiet.block", column), text);
    // No file name in the text: it could give the answer away in a blind check.
    const node = h(medium === "image" ? "img" : medium, medium === "image" ? { alt: "The item's image" } : { controls: true, preload: "none" });
    if (/^\s*https?:\/\//i.test(text)) return Object.assign(node, { src: text.trim() });
    const load = () => api.blob("media", { key, column }).then(
      async (blob) => (node.src = await safeUrl(blob)),
      (error) => node.replaceWith(h("p.quiet", error.message)));
    if (medium === "image") return load(), node;
    return h("button", `Load the ${medium}`, { onclick: ({ target }) => (target.replaceWith(node), load()) });
  }));
}

// A blob's URL shares our origin, so an SVG opened from one could run scripts beside the token.
function safeUrl(blob) {
  if (!blob.type.includes("svg")) return URL.createObjectURL(blob);
  return new Promise((resolve) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.readAsDataURL(blob);
  });
}
