// The figures at the head of a page, and what they leave out.

import { h } from "./dom.js";
import { compact, count, dollars, number, share } from "./format.js";
import { callout, card, cost, modeBadge, signed } from "./parts.js";
import { table } from "./tables.js";

const MOST_MODELS = 5;

export function figure(label, value, note) {
  return h("div.card", h("dt", label), h("dd.value", value), h("dd.quiet", note));
}

/** `changed` holds the sums of the calls that were changed, if there were any. */
export function figures(totals, changed, last) {
  return h(
    "dl.figures",
    spent(totals),
    changed ? shortening(changed) : unapplied(totals),
    markers(totals),
    last,
  );
}

function spent(totals) {
  const tokens = compact(totals.input_tokens + totals.output_tokens);
  const source = totals.usage_reported ? "Reported usage" : "Partly estimated usage";
  if (totals.cost == null) return figure("Tokens used", tokens, `${source}. No price is known`);
  const note = totals.unpriced_calls
    ? `Leaves out ${count(totals.unpriced_calls, "call")} with no price`
    : source;
  return figure("Cost", cost(totals), note);
}

function shortening({ dollars_saved, markers_saved, saved, received }) {
  const money = dollars_saved == null ? null : dollars_saved - markers_saved;
  return saving("Saved by shortening", money, saved, received);
}

function unapplied({ would_save_dollars, would_save, received }) {
  return saving("Would have saved", would_save_dollars || null, would_save, received);
}

function saving(label, money, tokens, received) {
  const value = money == null ? [signed(tokens, compact), " tokens"] : signed(money, dollars);
  const note = `Net estimate: ${number(tokens)} tokens (${share(tokens, received)})`;
  return figure(label, value, note);
}

function markers({ markers_saved }) {
  const label = "Saved by cache markers";
  return markers_saved
    ? figure(label, signed(markers_saved, dollars), "Estimate, for those that Leadrope added")
    : figure(label, "–", "No saving to report");
}

export function unpriced({ unpriced, unpriced_calls }) {
  const named = unpriced.slice(0, MOST_MODELS).map((model, i) => [!!i && ", ", h("code", model)]);
  const others = unpriced.length > MOST_MODELS && ` and ${unpriced.length - MOST_MODELS} more`;
  return (
    unpriced.length > 0 &&
    callout(
      "plain",
      "Not in the dollar figures",
      h(
        "p",
        [`${count(unpriced_calls, "call")} to `, named, others, ": no price is known. "],
        ["Add one with the ", h("code", "prices"), " setting."],
      ),
    )
  );
}

export function unsupervised({ unsupervised: requests }) {
  const words = " went to a route that Leadrope does not read. The log names it.";
  return (
    requests > 0 && callout("plain", "Not in any figure", h("p", count(requests, "request"), words))
  );
}

/** What the calls that went out unchanged would have saved. */
export function sentUnchanged(modes) {
  const watched = ["shadow", "holdout"].filter((mode) => modes[mode]);
  const of = (show) => (mode) => show(modes[mode]);
  const columns = [
    { title: "Mode", cell: modeBadge },
    { title: "Calls", cell: of((sums) => number(sums.calls)) },
    { title: "Cost", cell: of(cost) },
    { title: "Would save", cell: of((sums) => signed(sums.would_save_dollars || null, dollars)) },
    { title: "In tokens", cell: of((sums) => signed(sums.would_save, compact)) },
    {
      title: "Cache markers, at most",
      cell: of((sums) => dollars(sums.markers_could_save || null)),
    },
  ];
  const note = "Estimates, and no part of the savings";
  return watched.length > 0 && card("Sent unchanged", note, table(columns, watched, String));
}
