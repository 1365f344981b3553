// What was spent: over time, and by team, day, model and upstream.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { NO_TEAM, compact, day, dollars, duration, number } from "./format.js";
import { card, columns, cost, folded, signed } from "./parts.js";
import { link } from "./place.js";
import { ranking, table } from "./tables.js";

const tokens = (sums) => sums.input_tokens + sums.output_tokens;

/** In dollars, or else in tokens, which is all that a local model has. */
export function overTime({ series }) {
  const [unit, format] = series.in_dollars ? ["Dollars", dollars] : ["Tokens", compact];
  const layers = [
    { label: series.in_dollars ? "Paid" : "Used", tone: "spent", values: series.spent },
    { label: "Saved", tone: "active", values: series.saved },
  ];
  const note = `${unit} in each ${duration(series.step).replace(/^1 /, "")}. Savings are estimates`;
  return card("Spend over time", note, chart(series, layers, format));
}

export function byTeam({ spend }, scope) {
  const saving = (money, amount) =>
    money ? signed(money, dollars) : amount ? [signed(amount, compact), " tokens"] : "–";
  const name = ({ team }) => h("a", { href: link({ ...scope, team }) }, team || NO_TEAM);
  const columns = [
    { title: "Team", cell: name },
    { title: "Calls", cell: (sums) => number(sums.calls) },
    { title: "Failed", cell: (sums) => number(sums.failed) },
    { title: "Cost", cell: cost },
    { title: "Saved", cell: (sums) => saving(sums.dollars_saved, sums.saved) },
    { title: "Would save", cell: (sums) => saving(sums.would_save_dollars, sums.would_save) },
  ];
  const list = (some) => table(columns, some, ({ team }) => team);
  const note = "“Would save” is for calls that were sent unchanged";
  const several = !("team" in scope) && spend.team.some(({ team }) => team);
  return several && card("By team", note, folded(spend.team, 8, list));
}

export function breakdowns({ spend, totals }, scope) {
  const size = (sums) => (totals.cost ? (sums.cost ?? 0) : tokens(sums));
  const list = (title, all, key, label) => {
    const entries = all.map((sums) => ({
      key: sums[key],
      label: label(sums[key]),
      size: size(sums),
      value: cost(sums),
      note: compact(tokens(sums)),
    }));
    return card(title, "Cost and tokens", ranking(entries, 7));
  };
  const toRuns = (query, words) =>
    h("a", { href: link({ view: "runs", ...scope, ...query }) }, h("bdi", words || "Not recorded"));
  const dearest = (key) =>
    list(
      `By ${key}`,
      spend[key].toSorted((a, b) => size(b) - size(a) || tokens(b) - tokens(a)),
      key,
      (name) => toRuns({ [key]: name }, name),
    );
  const toDay = (date) => toRuns({ since: date, until: date }, day(Date.parse(date) / 1000));
  return columns(
    "breakdowns",
    list("By day (UTC)", spend.day.toReversed(), "day", toDay),
    dearest("model"),
    dearest("upstream"),
  );
}
