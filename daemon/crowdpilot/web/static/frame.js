// Runs in the sandboxed frame, before a requester's template, and reports to the page around it.
(() => {
  "use strict";

  const PLUMBING = ["", "assignmentId", "hitId", "workerId", "turkSubmitTo"];
  const NO_ANSWER = ["submit", "button", "reset", "image", "file"];
  const SUBMITTERS = "[type=submit], input[type=image], button:not([type])";
  const POLL_MS = 200;

  // A template's global variables can replace `parent`.
  const page = window.parent;
  const post = (message) => page.postMessage(message, "*");
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];

  // What externalHIT_v1.js defined.
  window.turkSetAssignmentID = () => {};
  window.turkGetParam = (_name, fallback = "") => fallback;
  window.turkGetSubmitToHost = () => "";

  // Answers

  function valuesOf(control) {
    if (control.localName === "select") return [...control.selectedOptions].map((o) => o.value);
    const ticks = control.type === "radio" || control.type === "checkbox";
    return ticks && !control.checked ? [] : [control.value];
  }

  function readFields() {
    const found = new Map();
    for (const control of all("input:enabled, select:enabled, textarea:enabled")) {
      if (PLUMBING.includes(control.name) || NO_ANSWER.includes(control.type)) continue;
      const values = [found.get(control.name), ...valuesOf(control)].filter(Boolean);
      if (values.length) found.set(control.name, values.join("|"));
    }
    return Object.fromEntries(found);
  }

  let reported;
  function reportFields() {
    for (const slider of all(".crowd-slider")) {
      const shown = slider.nextElementSibling;
      if (shown?.localName === "output" && shown.value !== slider.value) shown.value = slider.value;
    }
    const fields = readFields();
    const text = JSON.stringify(fields);
    if (text !== reported) post({ type: "fields", fields });
    reported = text;
  }

  // Submitting

  let submitting;
  function submit() {
    // A handler may call form.submit() and let its own event through as well.
    clearTimeout(submitting);
    submitting = setTimeout(() => post({ type: "submit", fields: readFields() }), 10);
  }
  HTMLFormElement.prototype.submit = submit;
  customElements.define("crowd-form", class extends HTMLElement {
    submit() {
      this.querySelector("form")?.requestSubmit();
    }
  });

  addEventListener("submit", (event) => {
    // Outside a dialog this method goes nowhere, so the event is left for the template to cancel.
    event.target.setAttribute("method", "dialog");
    event.submitter?.removeAttribute("formmethod");
    setTimeout(() => event.defaultPrevented || submit());
  }, true);

  // Lets the page's own button run the template's checks, and handlers that fill hidden fields.
  addEventListener("message", (event) => {
    if (event.source !== page || event.data?.type !== "submit") return;
    const form = document.querySelector("crowd-form form, form#mturk_form") ?? document.forms[0];
    if (!form) return submit();
    const buttons = all(SUBMITTERS, form);
    if (buttons.length === 1) buttons[0].click();
    else form.requestSubmit();
  });

  // Keys and clicks

  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.defaultPrevented || event.repeat || event.isComposing) return;
    if (event.ctrlKey || event.altKey || event.metaKey || !(target instanceof Element)) return;
    if (key === "Enter" && target.localName === "input" && !NO_ANSWER.includes(target.type)) {
      // MTurk gave such a form a button, and a browser needs one to act on Enter.
      if (!target.form || target.form.querySelector(SUBMITTERS)) return;
      event.preventDefault();
      target.form.requestSubmit();
    }
    const typing = "textarea, select, input:not([type=radio], [type=checkbox])";
    if (!/^[1-9]$/.test(key) || target.matches(typing) || target.isContentEditable) return;
    const group = target.closest(".crowd-categories") ?? document.querySelector(".crowd-categories");
    const option = group?.querySelectorAll("input")[key - 1];
    option?.focus();
    option?.click();
  });

  addEventListener("change", ({ target }) => {
    const group = target.closest?.(".crowd-categories");
    if (!group || !target.checked) return;
    // "None of the above" and the other categories exclude each other.
    const rivals = "alone" in target.dataset ? "input:not([data-alone])" : "[data-alone]";
    for (const rival of all(rivals, group)) rival.checked = false;
  }, true);

  addEventListener("click", ({ target }) => {
    // Following a link in this frame would lose the task.
    const link = target.closest?.("a[href], area[href]");
    if (!link || /^\s*(#|javascript:)/i.test(link.getAttribute("href"))) return;
    link.setAttribute("target", "_blank");
    link.relList.add("noopener", "noreferrer");
  }, true);

  // Height

  let last = {};
  let echoes = 0;
  let futile = 0;
  function reportHeight() {
    const root = document.documentElement;
    const overflow = root.scrollHeight > root.clientHeight ? root.scrollHeight : 0;
    const scrollbar = innerHeight - root.clientHeight;
    const height = Math.ceil(Math.max(root.getBoundingClientRect().height, overflow)) + scrollbar;
    const spill = height - innerHeight;
    const before = last;
    last = { height, spill, innerHeight, innerWidth };
    if (height === before.height) return;
    // Content sized in vh or % follows the frame. If it sticks out as far after each resize, no
    // height will hold it. Once may be chance, such as an image that loaded at that moment.
    const followed = innerHeight !== before.innerHeight && innerWidth === before.innerWidth;
    echoes = followed && spill >= before.spill ? echoes + 1 : 0;
    if (echoes > 1) futile = Math.max(futile, spill);
    if (spill > 0 ? spill > futile : !followed) post({ type: "height", height });
  }

  function report() {
    reportFields();
    reportHeight();
  }

  addEventListener("DOMContentLoaded", () => {
    // The timer puts each report after the template's own handlers.
    const soon = () => setTimeout(report);
    for (const type of ["input", "change", "click", "keyup", "pointerup", "load", "resize"]) {
      addEventListener(type, soon, true);
    }
    new ResizeObserver(reportHeight).observe(document.documentElement);
    // No event tells of a value that a script sets later.
    setInterval(report, POLL_MS);
    document.dispatchEvent(new Event("all-crowd-elements-ready", { bubbles: true }));
    soon();
  });
})();
