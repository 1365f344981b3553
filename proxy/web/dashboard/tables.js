// Tables, which become lists on a narrow screen, and rankings with a bar for each row.

import { h } from "./dom.js";
import { folded } from "./parts.js";

/** A column has a `title` and a `cell` for an item. It may have a `head` of its own, or be `text`. */
export function table(columns, items, key) {
  const cell = (item, { title, cell, text }, index) =>
    index === 0
      ? h("th.text", { scope: "row" }, cell(item))
      : h(text ? "td.text" : "td", { "data-title": title }, cell(item));
  const head = ({ title, head, sorted, text }, index) =>
    h(text || !index ? "th.text" : "th", { scope: "col", "aria-sort": sorted }, head ?? title);
  const row = (item) =>
    h(
      "tr",
      { "data-key": key(item) },
      columns.map((column, index) => cell(item, column, index)),
    );
  return h("table", h("thead", h("tr", columns.map(head))), h("tbody", items.map(row)));
}

/** An entry has a `key`, a `label`, a `size`, a `value`, and may have a `note` and a `tone`. */
export function ranking(entries, most) {
  const largest = entries.reduce((top, { size }) => Math.max(top, size), 0) || 1;
  const item = ({ key, label, size, value, note, tone = "spent" }) =>
    h(
      `li.${tone}`,
      { "data-key": key },
      h("span.label", label),
      h("span.amount", value),
      h("small.amount", note),
      h("span.meter", size > 0 && h("i", { style: `width: ${(100 * size) / largest}%` })),
    );
  return folded(entries, most, (some) => h("ol.ranking", some.map(item)));
}
