import { subject } from "./subject.js";
import { ask, button, h } from "./ui.js";

const NONE_OF_THESE = "(none)";

export function readable(answer) {
  if (Array.isArray(answer)) return answer.map(readable).join(", ") || NONE_OF_THESE;
  if (typeof answer === "number") return answer.toLocaleString("en", { maximumSignificantDigits: 6, maximumFractionDigits: 2, roundingPriority: "morePrecision" });
  if (answer?.constructor !== Object) return String(answer);
  return Object.entries(answer).map(([name, part]) => `${name}: ${readable(part)}`).join("; ");
}

// Buttons that `send` an answer as the form would submit it, less any forecast.
// `start` fills the fields at first. If `isSet`, it is the requester's, and null takes it back.
export function answerButtons(api, asked, send, { style = "", start = null, isSet } = {}) {
  const { form } = asked, fields = FIELDS[form.widget];
  const clear = isSet && button(".plain", "Clear", () => send(null));
  if (!fields) {
    // An answer need not be worded as its option is, and then none shows as pressed.
    const pressed = isSet && form.options.find((option) => option === String(start));
    return [form.options.map((option) => button(style, option, () => send(option === pressed ? null : option),
      { "aria-pressed": isSet == null ? null : String(option === pressed) })), !pressed && clear];
  }
  // In a dialog, no refresh can redraw what is half typed.
  const open = () => {
    const body = h(".fields", fields(form, start ?? (form.start || null)));
    ask({ title: form.prompt, body: [subject(api, asked), body], confirm: "Save", action: () => send(valueIn(body)) });
    body.querySelector("input, textarea").focus();
  };
  return [button(style, isSet ? "Change…" : "Answer…", open), clear];
}

function valueIn(body) {
  const controls = [...body.querySelectorAll(":checked, input:not([type=checkbox]), textarea")];
  return controls.map((it) => it.value).join("|") || NONE_OF_THESE;
}

const TYPED = { required: true, "aria-label": "Your answer", dir: "auto", autocomplete: "off" };
const FIELDS = {
  checkboxes: ({ options }, start) => [
    options.map((value) => h("label.tick", h("input", { type: "checkbox", value, checked: Boolean(start?.includes(value)) }), value)),
    h("p.quiet", "Tick nothing if none applies."),
  ],
  number: ({ low, high }, value) => h("input", { ...TYPED, type: "number", step: "any", min: low, max: high, value }),
  line: ({ high }, value) => h("input", { ...TYPED, maxlength: high, value }),
  paragraph: ({ high }, start) => h("textarea", { ...TYPED, rows: 6, maxlength: high }, start),
};
