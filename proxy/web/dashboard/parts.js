// The pieces that both pages are made of.

import { h } from "./dom.js";
import { MODES, compact, count, dollars, moment, number, percent } from "./format.js";

export const link = (place) => `#${new URLSearchParams(place)}`;
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const modeBadge = (mode) => badge(MODES[mode] ?? mode, mode);
export const name = (agent) => h("bdi.name", { title: agent }, agent || "agent");
export const signed = (value, format = number) => h(value < 0 ? "span.bad" : "span", format(value));

export function card(title, note, ...content) {
  const heading = h("div.heading", h("h2", title), note && h("p.quiet", note));
  return h("section.card", { "data-key": title, "aria-label": title }, heading, content);
}

/** A box that scrolls, and so must be reachable by keyboard. */
export function scroller(label, ...content) {
  return h("div.scroller", { tabindex: 0, role: "group", "aria-label": label }, content);
}

export function table(label, columns, rows) {
  const head = h(
    "tr",
    columns.map((column) => h("th", { scope: "col" }, column)),
  );
  return scroller(label, h("table", h("thead", head), h("tbody", rows)));
}

export function row(key, first, ...cells) {
  const rest = cells.map((cell) => h("td", cell));
  return h("tr", { "data-key": key }, h("th", { scope: "row" }, first), rest);
}

export function period({ from, to, calls, clipped }) {
  const what = clipped ? `Only the latest ${count(calls, "call")}` : count(calls, "call");
  return h("p.quiet.period", `${what} · ${moment(from, to)}`);
}

/** A cost, marked where it rests on Leadrope's own count of tokens. */
export function cost({ cost, usage_reported }) {
  return `${usage_reported || cost == null ? "" : "≈ "}${dollars(cost)}`;
}

export function headline(totals) {
  const share = totals.received ? percent(totals.saved / totals.received) : "0%";
  const priced = totals.cost != null;
  const source = totals.usage_reported ? "Reported usage" : "Estimated usage";
  return h(
    "dl.figures",
    figure(
      "Net tokens saved",
      signed(totals.saved, compact),
      `Estimate: ${share} of ${compact(totals.received)} received`,
    ),
    figure(
      "Net money saved",
      signed(totals.dollars_saved, dollars),
      priced ? "Estimate, after cache discounts" : "No price is known for the model",
    ),
    totals.would_save
      ? figure("Would have saved", signed(totals.would_save, compact), "Estimate; not applied")
      : figure("Overhead tokens", compact(totals.overhead), "Hidden rounds and supervisor"),
    priced
      ? figure("Cost", cost(totals), `${source} at list prices`)
      : figure("Tokens used", compact(totals.input_tokens + totals.output_tokens), source),
  );
}

function figure(label, value, note) {
  return h("div.card", h("dt", label), h("dd.value", value), h("dd.quiet", note));
}

export function causes(list) {
  const items = list.map(({ title, detail }) => h("div", h("dt", title), h("dd", detail)));
  return list.length > 0 && card("Why nothing was saved", null, h("dl.causes", items));
}
