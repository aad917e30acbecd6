// Shortcuts, checks, progress and drafts. A page without a template works without any of this.
"use strict";

// Reloading then asks for the page in hand, instead of sending the last form again.
history.replaceState(null, "", location.href);

// These two start before the page is parsed, as media and frames may be quicker than it.
addEventListener("error", ({ target }) => {
  const subject = target.closest?.("[data-failed]");
  if (!subject) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice" });
  notice.textContent = subject.dataset.failed;
  target.replaceWith(notice);
}, true);

const whenReady = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const whenPage = whenReady.then(() => document.forms.page && new Page(document.forms.page));
whenReady.then(() => document.forms.wait && setTimeout(() => document.forms.wait.submit(), 1000 * document.forms.wait.dataset.seconds));
addEventListener("message", async (event) => (await whenPage)?.hearFrame(event));

const DRAFT = `draft ${location.pathname}${location.search}`;
const BOXES = ".option:not(.skip, .same) input";

const all = (within, selector) => [...within.querySelectorAll(selector)];
const tidy = (text) => text.trim().replace(/\s+/g, " ");
const fold = (text) => tidy(text).toLowerCase();
const sum = (texts) => Number(texts.reduce((total, each) => total + Number(each), 0).toFixed(2));
const isBlank = (field) => !field.value.trim() && !field.validity.badInput;
const isAsGiven = (field) => field.defaultValue !== "" && tidy(field.value) === tidy(field.defaultValue);
// Text that was in the box from the start is no answer until the worker edits it or vouches for it.
const isUntouched = (field) => isAsGiven(field) && !field.closest(".question").querySelector(".same :checked");
const isBetween = (text, low, high) =>
  text.trim() !== "" && Number.isFinite(Number(text)) && Number(text) >= (low ?? -Infinity) && Number(text) <= (high ?? Infinity);

// Whether a widget could have sent this text. A template's field is held to the same rules.
function isAllowed(text, { widget, options, low, high }) {
  const isOption = (part) => options.some((it) => fold(it) === fold(part) || Number(it) === Number(part));
  const parts = text.split("|");
  if (widget === "choice") return isOption(text);
  if (widget === "checkboxes") return parts.every(isOption);
  if (widget === "number") return isBetween(text, low, high);
  if (widget === "line" || widget === "paragraph") return [...text].length <= (high ?? Infinity);
  if (widget !== "forecast") return true;
  const shares = parts.splice(-options.length);
  // Three equal shares, in whole numbers, come to 99.
  return isOption(parts.join("|")) && shares.every((it) => isBetween(it, 0, 100)) && Math.abs(sum(shares) - 100) <= 1;
}

// The control that keeps a question from being answered, and what to say there.
function faultIn(question) {
  if (question.querySelector(".skip :checked, .none :checked")) return null;
  const boxes = all(question, BOXES), fields = all(question, ".typed");
  const ticked = boxes.filter((it) => it.checked);
  const missing = boxes.length && !ticked.length ? boxes[0] : fields.find(isBlank);
  if (missing) return { control: missing, message: question.form.dataset.unanswered };
  const { rules, hint } = question.dataset, text = [...ticked, ...fields].map((it) => it.value).join("|");
  const unplaced = question.querySelector(".places") && boxes.find((it) => !it.checked);
  if (unplaced) return { control: unplaced, message: hint };
  if (fields.some(isUntouched)) return { control: fields[0], message: question.querySelector(".same").dataset.unchanged };
  return !rules || isAllowed(text, JSON.parse(rules)) ? null : { control: fields[0] ?? boxes[0], message: hint };
}

// Points out a question's fault, and tells whether it has one.
function objectTo(question) {
  const fault = faultIn(question);
  fault?.control.setCustomValidity(fault.message);
  fault?.control.reportValidity();
  return Boolean(fault);
}

// Sides take places in the order that they are ticked. Those below an unticked one move up.
function updatePlaces(question) {
  const lists = all(question, ".places select"), ticked = all(question, ".side :checked").map((it) => it.value);
  const order = [...new Set([...lists.map((it) => it.value), ...ticked])].filter((it) => ticked.includes(it));
  lists.forEach((list, at) => (list.value = order[at] ?? ""));
  for (const badge of all(question, ".place")) {
    const place = order.indexOf(badge.closest(".side").control.value) + 1;
    const text = place ? badge.dataset.phrase.replace("{number}", place) : "";
    if (badge.textContent !== text) badge.textContent = text;
  }
}

function swapListsForBoxes(question) {
  const places = question.querySelector(".places");
  if (!places) return;
  for (const each of all(question, "[hidden]")) each.hidden = false;
  places.hidden = true;
  for (const box of all(question, BOXES)) box.checked = all(places, "select").some((it) => it.value === box.value);
}

// Brings up to date whatever follows from a question's other controls.
function reconcile(question) {
  updatePlaces(question);
  const same = question.querySelector(".same input");
  if (same) same.disabled = !isAsGiven(question.querySelector(".typed"));
  if (same?.disabled) same.checked = false;
}

class Page {
  constructor(form) {
    this.form = form;
    this.questions = [...form.querySelectorAll(".question")];
    this.submit = form.querySelector("#submit");
    this.confirmed = new Set();
    // The browser's own checks would object to a skipped field, and cut a long paste unnoticed.
    form.noValidate = true;
    for (const field of all(form, ".typed")) field.removeAttribute("maxlength");
    this.restoreDraft();
    this.questions.forEach(swapListsForBoxes);
    this.questions.forEach(reconcile);
    this.mark(this.unanswered()[0] ?? this.questions[0]);
    startTyping(this.current);
    this.showProgress();
    form.addEventListener("input", ({ target }) => this.changed(target));
    form.addEventListener("focusin", ({ target }) => this.mark(target.closest(".question")));
    // A player that was clicked would otherwise keep every key for itself.
    form.addEventListener("play", ({ target }) => {
      if (target.matches(":hover")) target.closest(".card").querySelector(".question").focus({ preventScroll: true });
    }, true);
    this.submit.addEventListener("click", (event) => this.consultFrames(event));
    addEventListener("keydown", (event) => this.pressed(event));
    form.addEventListener("submit", (event) => this.send(event));
  }

  unanswered() {
    return this.questions.filter(faultIn);
  }

  send(event) {
    const isBegun = (question) => question.querySelector(".reported :checked, .side :checked")
      || all(question, ".typed").some((it) => !isBlank(it) && !isUntouched(it));
    const due = event.submitter?.name === "stop" ? this.questions.filter(isBegun) : this.questions;
    if (due.some(objectTo)) return event.preventDefault();
    const untouched = all(this.form, ".typed").filter(isUntouched);
    this.form.addEventListener("formdata", ({ formData }) => untouched.forEach((it) => formData.delete(it.name)), { once: true });
    if ("market" in this.form.dataset) this.form.addEventListener("formdata", encodeValues, { once: true });
  }

  mark(question) {
    if (!question) return;
    this.current?.classList.remove("current");
    (this.current = question).classList.add("current");
  }

  moveTo(question) {
    (question ?? this.submit).focus({ preventScroll: true });
    if (!question) return;
    const card = question.closest(".card");
    const isFirstOfItem = card.querySelector(".question") === question;
    (isFirstOfItem ? card : question).scrollIntoView({ block: isFirstOfItem ? "start" : "nearest" });
  }

  moveOn() {
    const open = this.unanswered(), at = this.questions.indexOf(this.current);
    const next = open.find((each) => this.questions.indexOf(each) > at) ?? open[0];
    this.moveTo(next);
    if (next) startTyping(next);
  }

  // Goes to the question's next empty field or, if its answer will do, to another question.
  finishQuestion() {
    const blank = all(this.current, ".typed").find(isBlank);
    if (blank && blank !== document.activeElement) blank.focus();
    else if (!objectTo(this.current)) this.moveOn();
  }

  changed(control) {
    const question = control.closest(".question"), skip = question.querySelector(".skip input");
    const fields = all(question, ".typed");
    if (control.closest(".remark")) {
      if (control.checked && faultIn(question)) skip.checked = true;
    } else if (control.checked) {
      const rivals = control.closest(".skip, .none") ? ".option input" : ":is(.skip, .none) input";
      for (const rival of all(question, rivals)) rival.checked = rival === control;
    } else if (fields.includes(control)) {
      if (skip) skip.checked = false;
      if (fields.length === 2 && isBetween(control.value, 0, 100)) {
        fields.find((it) => it !== control).value = sum([100, -control.value]);
      }
    }
    reconcile(question);
    for (const each of question.elements) each.setCustomValidity("");
    this.showProgress();
    this.saveDraft();
  }

  showProgress() {
    const count = this.questions.length - this.unanswered().length;
    say(this.form.querySelector(".answered output"), "{count}", count);
    this.form.querySelector("progress").value = count;
    for (const group of all(this.form, ".percentages")) {
      say(group.querySelector("output"), "{percent}", sum(all(group, ".typed").map((it) => it.value)));
    }
  }

  pressed(event) {
    const { target } = event;
    if (event.isComposing) return;
    const isModified = event.ctrlKey || event.metaKey;
    if (event.key === "Enter" && target.matches(isModified ? ".typed" : "input.typed")) {
      event.preventDefault();
      if (!event.repeat) this.finishQuestion();
    } else if (target.matches(".typed, textarea, audio, video")) {
      if (event.key === "Escape") this.current.focus();
    } else if (event.key === "Enter" && event.repeat) {
      // It may still be down from the last field, and must not press Submit.
      event.preventDefault();
    } else if (!(isModified || event.altKey || event.repeat) && this.tookShortcut(event)) {
      event.preventDefault();
    }
  }

  tookShortcut(event) {
    // By position, so that digits work unshifted on every keyboard layout.
    const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
    const question = this.current, at = this.questions.indexOf(question);
    const box = /^[1-9]$/.test(key)
      ? question.querySelectorAll(".option:not(.skip, .framed *) input")[key - 1]
      : key === "s" && question.querySelector(".skip input");
    if (box) {
      box.click();
      if (box.checked && box.closest(".skip, .none")) this.moveOn();
      else if (box.type === "radio" || (box.closest(".side, .same") && !faultIn(question))) this.finishQuestion();
      else question.focus({ preventScroll: true });
    } else if (key === "j" || key === "k") {
      const step = key === "j" ? 1 : document.activeElement === this.submit ? 0 : -1;
      this.moveTo(this.questions[Math.max(at + step, 0)]);
    } else if (key === "f" && question.querySelector(".remark")) {
      question.querySelector(".remark").open = true;
      question.querySelector(".remark input").click();
      question.querySelector(".remark textarea").focus();
    } else if (key === "p") {
      playNext(all(question.closest(".card"), "audio, video"));
      startTyping(question);
    } else if (key === "enter" && !event.target.matches("button, summary, a")) {
      const hasSteps = question.querySelector(".typed, .option [type=checkbox]");
      if (hasSteps && this.unanswered().length) this.finishQuestion();
      else this.submit.click();
    } else {
      return false;
    }
    return true;
  }

  // A frame is the requester's own HTML. It may set only its own questions' answers.
  hearFrame({ source, data }) {
    const frame = [...this.form.querySelectorAll("iframe")].find((it) => it.contentWindow === source);
    if (!frame) return;
    if (data?.type === "height") frame.style.height = `${Math.min(Number(data.height), 20000)}px`;
    if (!data?.fields) return;
    const own = [...frame.closest(".card").querySelectorAll(".question")];
    for (const question of own) {
      const reported = question.querySelector(".reported input");
      const value = String(data.fields[question.dataset.field] ?? "");
      if (value === reported.value && (data.type !== "submit" || this.isSubmitting)) continue;
      this.confirmed.delete(frame);
      this.mark(question);
      reported.value = reported.nextElementSibling.textContent = value;
      reported.checked = value !== "";
      // A template has its own words for none of the options.
      const none = question.querySelector(".none");
      if (none && fold(value) === fold(none.textContent)) none.control.checked = true;
    }
    this.showProgress();
    if (data.type !== "submit") return;
    this.confirmed.add(frame);
    if (this.isSubmitting || this.questions.length === own.length) this.submit.click();
    else this.moveOn();
  }

  // Templates check their fields, and fill hidden ones, only when their own form is submitted.
  consultFrames(event) {
    const isSkipped = (frame) => !frame.closest(".card").querySelector(".skip input:not(:checked)");
    const next = [...this.form.querySelectorAll("iframe")]
      .find((frame) => !this.confirmed.has(frame) && !(isSkipped(frame) && this.form.querySelector(".skip")));
    this.isSubmitting = Boolean(next);
    if (!next) return;
    event.preventDefault();
    next.scrollIntoView({ block: "nearest" });
    next.contentWindow.postMessage({ type: "submit" }, "*");
  }

  // Drafts go by question, so they outlive a lapsed page. Some frames are refused storage.
  saveDraft() {
    try {
      sessionStorage[DRAFT] = JSON.stringify([...new FormData(this.form)]);
    } catch {}
  }

  restoreDraft() {
    try {
      const saved = JSON.parse(sessionStorage[DRAFT]);
      for (const control of all(this.form, ".question :is(input, textarea, select):not(.reported *)")) {
        const values = saved.filter(([name]) => name === control.name).map(([, value]) => value);
        if (control.matches("[type=radio], [type=checkbox]")) control.checked = values.includes(control.value);
        else control.value = values[[...document.getElementsByName(control.name)].indexOf(control)] ?? control.defaultValue ?? "";
        if (values[0] && control.closest(".remark")) control.closest(".remark").open = true;
      }
    } catch {}
  }
}

// Only where a field is all there is, since it takes the shortcuts' keys.
function startTyping(question) {
  question?.querySelector(".options .typed")?.focus({ preventScroll: true });
}

// A screen reader repeats an output whenever it is set.
function say(output, placeholder, value) {
  const text = output.dataset.phrase.replace(placeholder, value);
  if (output.value !== text) output.value = text;
}

// Pauses the one that is playing and starts the next, so that one key goes through a pair.
function playNext(players) {
  const playing = players.findIndex((it) => !it.paused);
  players[playing]?.pause();
  players[playing + 1]?.play();
}

// A market that collects the form may not be able to store every character.
function encodeValues({ formData }) {
  const entries = [...formData];
  for (const [name] of entries) formData.delete(name);
  for (const [name, value] of entries) formData.append(name, encodeURIComponent(value));
}
