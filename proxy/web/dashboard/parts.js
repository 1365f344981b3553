// The small pieces that the pages are made of.

import { h } from "./dom.js";
import { MODES, count, dollars, moment, number } from "./format.js";

const [TITLE_START, TITLE_END] = [60, 100]; // characters

export const MARKS = {
  stuck: "Stuck",
  failed: "Failed",
  loss: "Handoff loss",
  budget: "Over budget",
};

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const modeBadge = (mode) => badge(MODES[mode] ?? mode, mode in MODES ? mode : "plain");
export const name = (agent) => h("bdi.name", agent || "agent");
export const signed = (value, format = number) => h(value < 0 ? "span.bad" : "span", format(value));
export const callKey = (call) => `${call.thread}@${call.at}`;

/** What sets a run apart from an ordinary one. */
export function badges({ marks, modes, solved }) {
  return [
    Object.keys(marks).map((mark) => badge(MARKS[mark], "bad")),
    modes.filter((mode) => mode !== "active").map(modeBadge),
    solved != null && (solved ? badge("Solved", "active") : badge("Not solved", "note")),
  ];
}

export function stepButton(calls, index, label = `Step ${calls[index].number}`) {
  return h("button.link", { type: "button", "data-call": callKey(calls[index]) }, label);
}

export function card(title, note, ...content) {
  const heading = h("div.heading", h("h2", title), !!note && h("p.quiet", note));
  return h("section.card", { "data-key": title, "aria-label": title }, heading, content);
}

export function callout(tone, title, ...content) {
  const attributes = { "data-key": title, "aria-label": title };
  return h(`section.callout.${tone}`, attributes, h("h2", title), content);
}

/** Cards side by side, where there is room. */
export function columns(key, ...cards) {
  return cards.some(Boolean) && h("div.columns", { "data-key": key }, cards);
}

/** The first `most` items, and the rest behind a fold that `summary` words. */
export function folded(items, most, list, summary = (rest) => `${number(rest.length)} more`) {
  if (items.length <= most + 1) return list(items);
  const rest = items.slice(most);
  return [list(items.slice(0, most)), h("details.more", h("summary", summary(rest)), list(rest))];
}

/** A long task keeps both ends, since its question may stand before or after a template. */
export function titleOf(task) {
  const line = [...task.trim().replace(/\s+/g, " ")];
  if (line.length <= TITLE_START + TITLE_END) return line.join("");
  const [start, end] = [line.slice(0, TITLE_START), line.slice(-TITLE_END)];
  // Each end loses the word that was cut through.
  return `${start.join("").replace(/ \S{0,20}$/, "")} … ${end.join("").replace(/^\S{0,20} /, "")}`;
}

/** A task's title, and a fold with all that is kept of the task, if that is more. */
export function shortTask(task) {
  const title = titleOf(task);
  const more = h("details.more", h("summary", "More of the task"), h("p.words", task));
  return [title, title !== task.trim() && more];
}

export function period({ calls, failed }, from, to) {
  return `${count(calls, "call")}${failed ? `, ${number(failed)} failed` : ""} · ${moment(from, to)}`;
}

/** A cost, marked where it rests on Leadrope's own count of tokens, or leaves calls out. */
export function cost({ cost, usage_reported, unpriced_calls }) {
  if (cost == null || (unpriced_calls && !cost)) return h("span.quiet", "No price");
  return `${unpriced_calls ? "≥ " : usage_reported ? "" : "≈ "}${dollars(cost)}`;
}
