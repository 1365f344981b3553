// Tokens saved in each interval, as bars above and below zero.

import { h } from "./dom.js";
import { MODES, clock, compact, moment, number } from "./format.js";
import { row, signed, table } from "./parts.js";

export function chart({ start, step, bars }, mode) {
  const values = bars[mode];
  const low = Math.min(0, ...values);
  const high = Math.max(low < 0 ? 0 : 1, ...values);
  const height = (value) => `${(100 * (value - low)) / (high - low)}%`;
  const time = (index) => (step < 60 ? clock : moment)(start + index * step);

  const bar = (value, index) => {
    const style = `bottom: ${height(Math.min(0, value))}; height: ${height(Math.abs(value) + low)}`;
    const fill = value !== 0 && h(value < 0 ? "i.negative" : "i", { style });
    return h("div.bar", { title: `${time(index)}: ${number(value)} tokens` }, fill);
  };
  const level = (value) =>
    h("div.level", { style: `bottom: ${height(value)}` }, h("span", compact(value)));
  // A label too close to zero's would overprint it.
  const levels = [0, ...[high, low].filter((value) => Math.abs(value) > (high - low) / 8)];
  const ticks = [0, values.length / 2, values.length].map((index) => h("span", time(index)));
  const rows = values.map((value, i) => value !== 0 && row(time(i), time(i), signed(value)));
  const label = `${MODES[mode]} calls: estimated tokens saved over time`;

  return h(
    `div.chart.${mode}`,
    h("div.plot", { role: "img", "aria-label": label }, levels.map(level), values.map(bar)),
    h("div.ticks", { "aria-hidden": "true" }, ticks),
    h("details", h("summary.quiet", "As a table"), table(label, ["From", "Tokens"], rows)),
  );
}
