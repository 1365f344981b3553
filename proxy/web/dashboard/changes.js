// What Leadrope changed, with each change's part of the run's saving.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { count, number, sum } from "./format.js";
import { badge, callKey, card, folded, name, signed } from "./parts.js";

const MOST = 8; // changes before the fold
const ACTIONS = {
  approve: "Approved",
  provide_guidance: "Note",
  correct_observation: "Shortened",
  run_verification: "Verified",
  compact: "Compacted",
  deliver: "Radio",
  restore: "Restored",
  warn: "Warned",
};
const SAVING = new Set(["correct_observation", "compact"]);
const KINDS = new Map([
  ["file", "a file or diff"],
  ["wrapped", "escaped text"],
  ["terminal", "a terminal's output"],
  ["json", "JSON"],
  ["search_hits", "search hits"],
  ["search_results", "web search results"],
  ["listing", "a list of files"],
  ["snapshot", "a browser's snapshot"],
  ["log", "a log"],
  ["html", "a web page"],
  ["base64", "binary data"],
  ["repeat", "repeats what the model had seen"],
]);
const REST = {
  untraced: "Changes in steps that are not shown here",
  added: "Tools and text that Leadrope added to the requests",
  hidden_rounds: "Hidden rounds",
  supervisor: "The supervisor",
};

const total = (credit) => credit.each * credit.requests;

export function changes({ applied, credits, rest, net }, data, { diffs }) {
  const list = (some) =>
    h(
      "ol.list",
      some.map((credit) => change(credit, data, diffs)),
    );
  const more = (others) => line(count(others.length, "smaller change"), sum(others.map(total)));
  const largest = credits.toSorted((a, b) => Math.abs(total(b)) - Math.abs(total(a)));
  const shown = new Set(largest.slice(0, MOST));
  // Both groups keep the order of their steps.
  const ordered = credits.toSorted((a, b) => shown.has(b) - shown.has(a));
  const others = Object.entries(REST).filter(([part]) => rest[part]);
  const label = applied ? "Saved" : "Would have saved";
  return (
    credits.length + others.length > 0 &&
    card(
      applied ? "Changes" : "What would have changed",
      "Estimated tokens. A change saves again in every request that carries it",
      folded(ordered, MOST, list, more),
      others.map(([part, words]) => h("p.rest", line(words, rest[part]))),
      h("p.rest.total", line(`${label}, net`, net)),
    )
  );
}

function line(words, tokens) {
  return [h("span.reason", words), h("span.tokens", signed(tokens))];
}

export function change(credit, data, diffs, open = false) {
  const { step, changes, each, requests } = credit;
  const [call, [first]] = [data.calls[step], changes];
  const subject = first.call || first.tool;
  const action = ({ action }) =>
    badge(ACTIONS[action] ?? action, SAVING.has(action) ? "active" : "note");
  const why = changes.flatMap(({ reason }) => KINDS.get(reason) ?? (reason || [])).join("; ");
  const summary = h(
    "summary",
    h("span.actions", changes.map(action)),
    h(
      "span.reason",
      !!subject && h("bdi.subject", subject),
      h(
        subject ? "small" : "span",
        [`Step ${call.number} · `, name(call.lane), !!why && [" · ", h("bdi", why)]],
        call.mode !== "active" && " · not applied",
      ),
    ),
    each !== 0 &&
      h("span.tokens", signed(total(credit)), h("small", `${number(each)} × ${number(requests)}`)),
  );
  return h(
    "li",
    { "data-key": `${callKey(call)} ${first.diff || first.reason}` },
    h(
      "details.change",
      { "data-diff": first.diff, open: open && "" },
      summary,
      text(first, data, diffs),
    ),
  );
}

function text({ diff: key, action }, { is_admin, keep_text }, diffs) {
  if (action === "compact")
    return h("p.quiet", "Each stub names the call whose result it replaced.");
  if (!key || !keep_text) return h("p.quiet", "No text was kept for this change.");
  if (!is_admin) return h("p.quiet", "Log in to see the text of this change.");
  const texts = diffs.get(key);
  if (!texts) return h("p.quiet", { "aria-busy": "true" }, "Loading…");
  return texts instanceof Error ? h("p.quiet", texts.message) : diff(texts);
}
