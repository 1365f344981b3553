// The figures at the head of a page, what they leave out, and why they show no saving.

import { h } from "./dom.js";
import { compact, count, dollars, number, share } from "./format.js";
import { cost, signed } from "./parts.js";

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
    : `${source}, at list prices`;
  return figure("Cost", cost(totals), note);
}

function shortening({ dollars_saved, markers_saved, saved, received }) {
  const money = dollars_saved == null ? null : dollars_saved - markers_saved;
  return saving("Saved by shortening", money, saved, received);
}

function unapplied({ would_save_dollars, would_save, received }) {
  // The first release did not price what it would have saved.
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

export function callout(tone, title, ...content) {
  const attributes = { "data-key": title, "aria-label": title };
  return h(`section.callout.${tone}`, attributes, h("h2", title), content);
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

export function cause([found]) {
  return (
    !!found &&
    callout(
      "note",
      "Why shortening saved nothing",
      h("p", h("b", `${found.title}. `), found.detail),
      h("p", h("b", "What to do: "), found.advice),
    )
  );
}
