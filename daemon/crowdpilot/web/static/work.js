// Shortcuts, progress and drafts. A page without a template works without any of this.
"use strict";

// Reloading then asks for the page in hand, instead of sending the last form again.
history.replaceState(null, "", location.href);

// These two start before the page is parsed, as media and frames may be quicker than it.
addEventListener("error", ({ target }) => {
  const subject = target.closest?.(".subject");
  if (!subject) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice" });
  notice.textContent = subject.dataset.failed;
  target.replaceWith(notice);
}, true);

const whenReady = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const whenPage = whenReady.then(() => document.forms.page && new Page(document.forms.page));
whenReady.then(() => document.forms.wait && setTimeout(() => document.forms.wait.submit(), 8000));
addEventListener("message", async (event) => (await whenPage)?.hearFrame(event));

const DRAFT = `draft ${location.pathname}${location.search}`;

class Page {
  constructor(form) {
    this.form = form;
    this.questions = [...form.querySelectorAll(".question")];
    this.submit = form.querySelector("#submit");
    this.confirmed = new Set();
    this.restoreDraft();
    this.mark(this.unanswered()[0] ?? this.questions[0]);
    this.showProgress();
    form.addEventListener("input", ({ target }) => this.changed(target));
    form.addEventListener("focusin", ({ target }) => this.mark(target.closest(".question")));
    // A player that was clicked would otherwise keep every key for itself.
    form.addEventListener("play", ({ target }) => {
      if (target.matches(":hover")) target.closest(".card").querySelector(".question").focus({ preventScroll: true });
    }, true);
    this.submit.addEventListener("click", (event) => this.consultFrames(event));
    addEventListener("keydown", (event) => this.pressed(event));
    form.addEventListener("submit", () => {
      if ("market" in form.dataset) form.addEventListener("formdata", encodeValues, { once: true });
    });
  }

  unanswered() {
    return this.questions.filter((each) => !each.querySelector("[type=radio]:checked"));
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
    this.moveTo(open.find((each) => this.questions.indexOf(each) > at) ?? open[0]);
  }

  changed(control) {
    const question = control.closest(".question");
    if (control.type === "checkbox" && control.checked && this.unanswered().includes(question)) {
      question.querySelector(".skip input").checked = true;
    }
    if (control.closest(".skip")) question.querySelector(".reported input")?.setCustomValidity("");
    this.showProgress();
    this.saveDraft();
  }

  showProgress() {
    const count = this.questions.length - this.unanswered().length;
    const output = this.form.querySelector("output");
    const text = output.dataset.phrase.replace("{count}", count);
    if (output.value !== text) output.value = text;
    this.form.querySelector("progress").value = count;
  }

  pressed(event) {
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (target.matches("textarea, audio, video")) {
      if (event.key === "Escape") this.current.focus();
      return;
    }
    // By position, so that digits work unshifted on every keyboard layout.
    const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
    const at = this.questions.indexOf(this.current);
    const choice = /^[1-9]$/.test(key)
      ? this.current.querySelectorAll(".option:not(.skip, .reported) input")[key - 1]
      : key === "s" && this.current.querySelector(".skip input");
    if (choice) {
      choice.click();
      this.moveOn();
    } else if (key === "j" || key === "k") {
      const step = key === "j" ? 1 : document.activeElement === this.submit ? 0 : -1;
      this.moveTo(this.questions[Math.max(at + step, 0)]);
    } else if (key === "f" && this.current.querySelector(".remark")) {
      this.current.querySelector(".remark").open = true;
      this.current.querySelector("[type=checkbox]").click();
      this.current.querySelector("textarea").focus();
    } else if (key === "p") {
      const player = this.current.closest(".card").querySelector("audio, video");
      player?.[player.paused ? "play" : "pause"]();
    } else if (key === "enter" && !target.matches("button, summary, a")) {
      this.submit.click();
    } else {
      return;
    }
    event.preventDefault();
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
      const options = JSON.parse(question.dataset.options), fold = (text) => text.trim().toLowerCase();
      const isOption = !options.length || !value || options.some((it) => fold(it) === fold(value) || Number(it) === Number(value));
      reported.setCustomValidity(isOption ? "" : options.join(", "));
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
      for (const control of this.form.querySelectorAll(".question :is(input, textarea):not(.reported *)")) {
        const values = saved.filter(([name]) => name === control.name).map(([, value]) => value);
        if (control.matches("[type=radio], [type=checkbox]")) control.checked = values.includes(control.value);
        else control.value = values[0] ?? "";
        if (values[0] && control.closest(".remark")) control.closest(".remark").open = true;
      }
    } catch {}
  }
}

// A market that collects the form may not be able to store every character.
function encodeValues({ formData }) {
  for (const [name, value] of [...formData]) formData.set(name, encodeURIComponent(value));
}
