// A result as the tool gave it, beside what the model was shown.

import { h } from "./dom.js";
import { count } from "./format.js";
import { scroller } from "./parts.js";

const EDGE = 3; // lines left in view at each end of a long stretch
const MOST_STRETCHES = 400;

export function diff({ before, after }) {
  const [old, now] = [before, after].map((text) => text.split("\n"));
  return h(
    "div.diff",
    pane("Before", stretches(old, now), "del"),
    pane("After", stretches(now, old), "ins"),
  );
}

/** Runs of lines that the other side has, or lacks. Rewrites keep order, so counting will do. */
function stretches(lines, others) {
  const unmatched = Map.groupBy(others, (line) => line);
  const found = [];
  for (const line of lines) {
    const shared = unmatched.get(line)?.pop() !== undefined;
    if (found.at(-1)?.shared !== shared) found.push({ shared, lines: [] });
    found.at(-1).lines.push(line);
  }
  return found;
}

function pane(title, found, mark) {
  const lines = found.flatMap((stretch) => stretch.lines);
  const shown =
    found.length > MOST_STRETCHES
      ? text("span", lines)
      : found.map((stretch) => folded(stretch.shared ? "span" : mark, stretch.lines));
  const heading = h("h4", title, h("span.quiet", count(lines.length, "line")));
  return h("div.pane", heading, scroller(title, shown));
}

function folded(tag, lines) {
  if (lines.length <= 3 * EDGE) return text(tag, lines);
  const middle = lines.slice(EDGE, -EDGE);
  return [
    text(tag, lines.slice(0, EDGE)),
    h("details", h("summary", count(middle.length, "more line")), text(tag, middle)),
    text(tag, lines.slice(-EDGE)),
  ];
}

const text = (tag, lines) => h(`${tag}.lines`, `${lines.join("\n")}\n`);
