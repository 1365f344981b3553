// What a tool gave, beside what the model was shown. Lines that stayed are folded away.

import { h } from "./dom.js";
import { count, number, sum } from "./format.js";

const CONTEXT = 2; // unchanged lines beside a change
const PREVIEW = { del: 4, ins: 14, span: 14 }; // lines of a long change
const LINE = 70; // characters that a line of a preview may have, on average
const MARKED = /\[leadrope\b/;

export function diff(texts) {
  const { stretches, abridged } = texts;
  const differing = (old, now) =>
    abridged
      ? [old, now].map((lines) => preview("span", lines, "The rest of this excerpt"))
      : [preview("del", old), cuts(now).map((lines) => preview("ins", lines))];
  const row = ({ same, old, now }, index) =>
    same
      ? unchanged(old, now, index > 0 || stretches.length === 1, index < stretches.length - 1)
      : h(
          "div.sides",
          differing(old, now).map((side) => h("div", side)),
        );
  return h(
    "div.diff",
    h("p.counts", counts(texts)),
    h("div.sides.heads", h("span", "The tool gave"), h("span", "Leadrope's version")),
    h("div.rows", { tabindex: 0, role: "group", "aria-label": "Changes" }, stretches.map(row)),
  );
}

function counts({ lines, stretches, abridged, padded }) {
  const sizes = lines && h("b", `${count(lines[0], "line")} before, ${number(lines[1])} after. `);
  if (abridged) return [sizes, "Too large to compare: this page has only the start and the end."];
  const changed = stretches.filter((each) => !each.same);
  const [removed, added] = ["old", "now"].map((of) => sum(changed.map((each) => each[of].length)));
  return [
    sizes,
    `${number(removed)} removed, ${number(added)} added.`,
    padded > 0 && ` ${number(padded)} lost only the padding before their line numbers.`,
  ];
}

const block = (tag, text) => h(`${tag}.lines`, `${text}\n`);
const fold = (label, content) => h("details", h("summary", label), content);
const fits = (tag, lines) =>
  lines.length <= 1.5 * PREVIEW[tag] && lines.join("\n").length <= 2 * PREVIEW[tag] * LINE;

function unchanged(old, lines, showsStart, showsEnd) {
  const [start, end] = [showsStart ? CONTEXT : 0, lines.length - (showsEnd ? CONTEXT : 0)];
  const part = (from, to) => {
    const both = [old, lines].map((side) => block("span", side.slice(from, to).join("\n")));
    return from < to && h("div.sides.same", both);
  };
  if (end - start <= CONTEXT) return part(0, lines.length);
  const middle = fold(count(end - start, "unchanged line"), part(start, end));
  return [part(0, start), middle, part(end, lines.length)];
}

/** The lines in parts that each start at a marker, so that no cut is folded away. */
function cuts(lines) {
  if (fits("ins", lines)) return [lines];
  const starts = [...lines.keys()].filter((index) => !index || MARKED.test(lines[index]));
  return starts.map((start, n) => lines.slice(start, starts[n + 1]));
}

/** The first lines, and a fold that counts the rest unless it is given a `name`. */
function preview(tag, lines, name) {
  if (lines.length === 0) return null;
  const [text, most] = [lines.join("\n"), PREVIEW[tag]];
  if (fits(tag, lines)) return block(tag, text);
  const start = lines.slice(0, most).join("\n");
  // Break within a line only if the first is too long.
  const fitting = start.slice(0, most * LINE);
  const shown = fitting === start ? start : fitting.replace(/\n[^\n]*$/, "");
  const rest = text.slice(shown.length);
  const label = rest.startsWith("\n")
    ? count(lines.length - shown.split("\n").length, "more line")
    : count(rest.length, "more character");
  return [block(tag, shown), !!rest && fold(name ?? label, block(tag, rest.replace(/^\n/, "")))];
}
