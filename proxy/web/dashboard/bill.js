// Where the money went, what could lower it, and why the provider's cache was missed.

import { h } from "./dom.js";
import { compact, count, dollars, share, sum } from "./format.js";
import { card, columns, folded } from "./parts.js";
import { ranking } from "./tables.js";

const MOST_TOOLS = 4;
const PARTS = {
  opening: "Opening prompt and tools",
  history: "History, without results",
  output: "Output",
  misses: "Cache misses",
  overhead: "Leadrope's hidden rounds and supervisor",
  other: "The provider's own tools",
  unsplit: "Requests that were not split",
};
const CAUSES = {
  model: "The model changed",
  pause: "A pause outlasted the cache",
  tools: "The tools changed",
  system: "The system prompt changed",
  history: "The client changed earlier messages",
  compaction: "Leadrope compacted the history",
  unmarked: "The history had no cache marker",
  unknown: "No cause was found",
};

export const missCause = (cause) => CAUSES[cause] ?? cause;

export function bill(data) {
  if (!data.total) return misses(data.misses);
  const [left, right] = [[parts(data)], [advice(data)]];
  const shorter = data.advice.length > 4 ? left : right;
  shorter.push(misses(data.misses));
  return columns("bill", h("div.stack", left), h("div.stack", right));
}

function parts({ total, parts, results }) {
  const others = sum(results.slice(MOST_TOOLS).map((each) => each.cost));
  const entries = [
    ...Object.entries(PARTS).map(([key, label]) => ({ key, label, size: parts[key] })),
    ...results.slice(0, MOST_TOOLS).map(({ tool, cost }) => ({
      key: `results ${tool}`,
      label: ["Results of ", h("code", tool)],
      size: cost,
    })),
    { key: "results", label: "Results of other tools", size: others },
  ];
  const shown = entries
    .filter(({ size }) => size > 0)
    .sort((a, b) => b.size - a.size)
    .map((entry) => ({
      ...entry,
      value: dollars(entry.size),
      note: share(entry.size, total),
      tone: entry.key === "misses" ? "note" : "spent",
    }));
  return card("Where the money went", "The split of the input is an estimate", ranking(shown, 12));
}

function advice({ advice, total }) {
  const item = ({ kind, cost, text }) =>
    h(
      "li",
      { "data-key": kind },
      h("span.price", h("b", dollars(cost)), h("small", share(cost, total))),
      h("p", text),
    );
  return card(
    "What to change",
    advice.length > 0 && "With the most that each could save",
    advice.length > 0
      ? folded(advice, 4, (some) => h("ol.advice", some.map(item)))
      : h("p.quiet", "No part of the bill stands out."),
  );
}

function misses(all) {
  const priced = all.some((each) => each.cost);
  const entry = ({ cause, requests, tokens, cost, detail }) => ({
    key: cause,
    label: [missCause(cause), h("small", count(requests, "call"), !!detail && ` · ${detail}`)],
    size: priced ? cost : tokens,
    value: cost ? dollars(cost) : "–",
    note: compact(tokens),
    tone: "note",
  });
  const note = "Cost beyond a hit, and tokens";
  return all.length > 0 && card("Cache misses", note, ranking(all.map(entry), 8));
}
