// Amounts in equal intervals, as stacked bars above and below zero.

import { h } from "./dom.js";
import { day, moment, sum } from "./format.js";
import { table } from "./tables.js";

/** A layer has a `label`, a `tone` and its `values`. */
export function chart({ start, step }, layers, format) {
  const stacks = layers[0].values.map((_, index) => layers.map(({ values }) => values[index]));
  const reach = (stack, sign) => sum(stack.filter((value) => value * sign > 0));
  const low = Math.min(...stacks.map((stack) => reach(stack, -1)));
  const high = rounded(Math.max(...stacks.map((stack) => reach(stack, 1)))) || (low ? 0 : 1);
  const length = (value) => `${(100 * value) / (high - low)}%`;
  const time = (index) => (step < 86_400 ? moment : day)(start + index * step);

  const piece = (value, layer, stack) => {
    const from = reach(stack.slice(0, layer), Math.sign(value)) + Math.min(0, value);
    const style = `bottom: ${length(from - low)}; height: ${length(Math.abs(value))}`;
    return value !== 0 && h(`i.${value < 0 ? "bad" : layers[layer].tone}`, { style });
  };
  const bar = (stack, index) => {
    const amounts = stack.map((value, layer) => `${layers[layer].label}: ${format(value)}`);
    return h("div.bar", { title: [time(index), ...amounts].join("\n") }, stack.map(piece));
  };
  const level = (value) =>
    h("div.level", { style: `bottom: ${length(value - low)}` }, h("span", format(value)));
  // A label too close to zero's would overprint it.
  const levels = [0, ...[high, high / 2, low].filter((n) => Math.abs(n) > (high - low) / 8)];
  const last = stacks.length - 1;
  const ticks = (last % 2 ? [0, last] : [0, last / 2, last]).map((index) => h("span", time(index)));
  const legend = layers.map(({ label, tone }) => h("span.legend", h(`i.${tone}`), label));
  const columns = [
    { title: "From", cell: time },
    ...layers.map(({ label, values }) => ({ title: label, cell: (i) => format(values[i]) })),
  ];
  const filled = [...stacks.keys()].filter((index) => stacks[index].some(Boolean));

  return h(
    "div.chart",
    h("div.plot", { role: "img", "aria-label": "Bar chart" }, levels.map(level), stacks.map(bar)),
    h("div.ticks", { "aria-hidden": "true" }, ticks),
    h("p.legends", legend),
    h("details.more", h("summary", "As a table"), table(columns, filled, time)),
  );
}

/** Up to a number that reads well on an axis, as does its half. */
function rounded(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return value && unit * [1, 2, 3, 4, 6, 8, 10].find((times) => times * unit >= value * 0.999);
}
