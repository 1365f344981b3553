// What was spent: over time, and by team, day, model and upstream.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { NO_TEAM, compact, day, dollars, duration, number } from "./format.js";
import { card, columns, cost, folded, signed } from "./parts.js";
import { link } from "./place.js";
import { ranking, table } from "./tables.js";

const [HOUR, DAY] = [3_600, 86_400];
const HOURLY = 3; // days; a longer period is not drawn by the hour
const [FEWEST_BARS, MOST_BARS] = [7, 72];

const tokens = (sums) => sums.input_tokens + sums.output_tokens;

/** In dollars, or else in tokens, which is all that a local model has. */
export function overTime({ totals, spend, hours, from, to }) {
  const priced = totals.cost > 0;
  const hourly = priced && Math.floor(to / DAY) - Math.floor(from / DAY) < HOURLY;
  const ofDay = (sums) =>
    priced ? [sums.day, sums.cost, sums.dollars_saved] : [sums.day, tokens(sums), sums.saved];
  const unit = hourly ? HOUR : DAY;
  const start = from - (from % unit);
  const step = unit * Math.ceil((Math.floor((to - start) / unit) + 1) / MOST_BARS);
  const bars = Math.max(FEWEST_BARS, Math.floor((to - start) / step) + 1);
  const [spent, saved] = [Array(bars).fill(0), Array(bars).fill(0)];
  for (const [time, cost, saving] of hourly ? hours : spend.day.map(ofDay)) {
    const bar = Math.floor((Date.parse(time) / 1000 - start) / step);
    spent[bar] += cost;
    saved[bar] += saving;
  }
  const layers = [
    { label: priced ? "Paid" : "Used", tone: "spent", values: spent },
    { label: "Saved", tone: "active", values: saved },
  ];
  const each = duration(step).replace(/^1 /, "");
  const note = `${priced ? "Dollars" : "Tokens"} in each ${each}. Savings are estimates`;
  return card("Spend over time", note, chart({ start, step }, layers, priced ? dollars : compact));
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
