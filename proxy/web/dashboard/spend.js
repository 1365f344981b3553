// What was spent: over time, and by day, model and upstream.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { MODES, compact, day, dollars, duration } from "./format.js";
import { card, columns, cost } from "./parts.js";
import { ranking } from "./tables.js";

const tokens = (sums) => sums.input_tokens + sums.output_tokens;

/** In dollars, or else in tokens, which is all that a local model has. */
export function overTime({ series, totals }) {
  const each = `in each ${duration(series.step).replace(/^1 /, "")}`;
  if (totals.cost) {
    const layers = [
      { label: "Paid", tone: "spent", values: series.cost },
      { label: "Saved by shortening", tone: "active", values: series.shortening_saved },
      { label: "Saved by cache markers", tone: "marked", values: series.markers_saved },
    ].filter(({ values }) => values.some(Boolean));
    return card(
      "Spend over time",
      `Dollars ${each}. Savings are estimates`,
      chart(series, layers, dollars),
    );
  }
  const layers = Object.entries(series.bars).map(([mode, values]) => ({
    label: mode === "active" ? "Saved" : `${MODES[mode]}: would have saved`,
    tone: mode,
    values,
  }));
  return card("Savings over time", `Estimated tokens ${each}`, chart(series, layers, compact));
}

export function breakdowns({ spend, totals }) {
  const size = (sums) => (totals.cost ? (sums.cost ?? 0) : tokens(sums));
  const dearest = (all) => all.toSorted((a, b) => size(b) - size(a) || tokens(b) - tokens(a));
  const entry = (sums, label) => ({
    key: sums.name,
    label: label(sums.name),
    size: size(sums),
    value: cost(sums),
    note: compact(tokens(sums)),
  });
  const list = (title, all, label) =>
    card(
      title,
      "Cost and tokens",
      ranking(
        all.map((sums) => entry(sums, label)),
        7,
      ),
    );
  const latest = spend.day.toSorted((a, b) => b.name.localeCompare(a.name));
  const named = (name) => h("bdi", name || "Not recorded");
  return columns(
    "breakdowns",
    list("By day (UTC)", latest, (date) => day(Date.parse(date) / 1000)),
    list("By model", dearest(spend.model), named),
    list("By upstream", dearest(spend.upstream), named),
  );
}
