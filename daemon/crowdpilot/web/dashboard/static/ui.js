// Everything is built from nodes, never from HTML, so that what items and workers say stays text.

export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

function fill(node, classes, parts) {
  node.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor !== Object) {
      if (part || part === 0) node.append(part);
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
    }
  }
  return node;
}

// Redraws only when `data` has changed, which keeps selections and playing media.
const drawnFrom = new WeakMap();
export function draw(place, data, build) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(place) === key) return;
  drawnFrom.set(place, key);
  const focused = place.contains(document.activeElement) && document.activeElement;
  place.replaceChildren(...h("", build(data)).childNodes);
  if (!focused) return;
  const nameOf = (node) => node.dataset.about ?? node.textContent, controls = [...place.querySelectorAll("button, a")];
  const same = focused.isConnected ? focused : controls.find((it) => nameOf(it) === nameOf(focused));
  (same ?? controls[0])?.focus({ preventScroll: true });
}

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share, digits = 1) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const money = (cents) =>
  cents == null ? "–" : (cents / 100).toLocaleString("en", { minimumFractionDigits: 2 });

export function meter(...shares) {
  return h(".meter", { "aria-hidden": "true" }, shares.map((share) => {
    const part = h("span");
    part.style.width = `${100 * Math.min(share || 0, 1)}%`;
    return part;
  }));
}

export function showTrouble(message) {
  Object.assign(document.getElementById("trouble"), { textContent: message, hidden: !message });
}

// A button whose action may fail. The page is refreshed after it.
export function button(selector, label, action, attributes = {}) {
  return h(`button${selector}`, label, { type: "button", ...attributes }, {
    onclick: async ({ currentTarget, detail }) => {
      // The second half of a double click would land on whatever has taken this button's place.
      if (detail > 1 || currentTarget.ariaBusy === "true") return;
      currentTarget.ariaBusy = "true";
      try {
        await action();
        dispatchEvent(new Event("refresh"));
      } catch (error) {
        ask({ title: "That did not work", body: h("p", error.message) });
      } finally {
        currentTarget.ariaBusy = "false";
      }
    },
  });
}

// A dialog that stays open, with the reason, until `action` takes its form.
export function ask({ title, body, confirm, action, danger }) {
  const problem = h("p.banner.bad", { role: "alert", hidden: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await action(Object.fromEntries(new FormData(event.target)));
      dialog.close();
      dispatchEvent(new Event("refresh"));
    } catch (error) {
      Object.assign(problem, { textContent: error.message, hidden: false });
    }
  };
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), body, problem,
      h(".actions",
        h("button", { type: "button", onclick: () => dialog.close() }, "Close"),
        action && h(danger ? "button.danger" : "button.primary", confirm))));
  document.body.append(dialog);
  dialog.showModal();
}

export function save(blob, name) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
