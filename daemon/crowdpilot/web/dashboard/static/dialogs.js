import { ask, h } from "./ui.js";

export function editLimits(api, status) {
  const current = {
    ...(status.budget_cents != null && { budget: ["Budget, fees included", (status.budget_cents / 100).toFixed(2)] }),
    responses: ["Responses in all", status.response_cap],
    responses_per_item: ["Responses per item", status.responses_per_item],
    responses_per_worker: ["Responses per worker", status.responses_per_worker],
  };
  ask({
    title: "Limits",
    body: [
      status.live && h("p.banner.warn", "This market pays real money."),
      Object.entries(current).map(([name, [label, value]]) =>
        h("label", label, h("input", { name, value, inputmode: "decimal", placeholder: "No limit" }))),
    ],
    confirm: "Save",
    action: (typed) => api.send("PATCH", "limits", Object.fromEntries(
      Object.entries(typed)
        .filter(([name, text]) => text !== String(current[name][1] ?? ""))
        .map(([name, text]) => [name, text.trim() || null]))),
  });
}

export function endCampaign(api) {
  ask({
    title: "End this campaign for good?",
    body: h("p", "Work in hand is still collected and paid, and the results stay. It cannot be resumed."),
    confirm: "End it",
    danger: true,
    action: () => api.send("PUT", "state", { state: "cancelled" }),
  });
}

export function invite(api) {
  ask({
    title: "Personal links",
    body: h("label", "Names or email addresses, one on each line", h("textarea", { name: "people", rows: 6, required: true })),
    confirm: "Make links",
    async action({ people }) {
      const links = await api.send("POST", "invitations", people.split("\n").filter((it) => it.trim()));
      ask({
        title: "Send each person their own",
        body: Object.entries(links).map(([name, link]) => h("p", h("b", name), h("code.block", link))),
      });
    },
  });
}

export function exclude(api, worker) {
  ask({
    title: "Exclude this worker?",
    body: [
      h("p", h("b", worker), " gets no more work. What they have done is still paid."),
      h("label.tick", h("input", { type: "checkbox", name: "discard" }), "Also stop counting their responses. This cannot be undone."),
    ],
    confirm: "Exclude",
    danger: true,
    action: ({ discard }) => api.send("PUT", "exclusions", { worker, discard_responses: Boolean(discard) }),
  });
}

const FACTORS = { attitude: "Attitude", fit: "Fit for the topic", cost: "Cost", time: "Time taken" };

export function rate(api, worker) {
  ask({
    title: "Rate this worker",
    body: [
      h("p", "How content are you with ", h("b", worker), "? 1 is poor and 5 is excellent."),
      Object.entries(FACTORS).map(([name, label]) =>
        h("label", label, h("input", { name, type: "number", min: 1, max: 5, required: true }))),
      h("label", "Your name, if several of you rate", h("input", { name: "rater", placeholder: "requester" })),
    ],
    confirm: "Rate",
    action: ({ rater, ...marks }) => api.send("POST", "ratings", { worker, ...marks, rater: rater || undefined }),
  });
}
