// The first page: what the agents cost, where it went, what to change, and which runs to look at.

import { bill } from "./bill.js";
import { h } from "./dom.js";
import { cause, figure, figures, unpriced } from "./figures.js";
import { change, compact, count, dollars, moment, number } from "./format.js";
import { welcome } from "./notices.js";
import { MARKS, card, columns, cost, link, modeBadge, period, signed } from "./parts.js";
import { runLink } from "./runs.js";
import { breakdowns, overTime } from "./spend.js";
import { table } from "./tables.js";

const LATEST = 5; // runs

export function overview(data) {
  if (!data.period) return [welcome()];
  const { totals, counts, modes } = data;
  const all = h("a", { href: link({ view: "runs" }) }, `All ${count(counts.all, "run")}`);
  const marked = h("a", { href: link({ view: "runs", show: "marked" }) }, `All ${counts.marked}`);
  return [
    h("div.title", h("h1", "Overview"), h("p.quiet", period(data.period))),
    figures(totals, modes.active, attention(counts)),
    unpriced(totals),
    cause(data.causes),
    bill(data.bill),
    columns(
      "runs",
      counts.marked > 0 && card("Need a look", marked, shortList(data.marked)),
      card("Latest runs", all, shortList(data.runs.slice(0, LATEST))),
    ),
    overTime(data),
    breakdowns(data),
    columns("unapplied", unapplied(modes), !!data.arms.holdout && comparison(data.arms)),
  ];
}

function attention(counts) {
  const links = Object.entries(MARKS)
    .filter(([mark]) => counts[mark])
    .map(([show, label], index) => [
      index > 0 && " · ",
      h("a", { href: link({ view: "runs", show }) }, `${counts[show]} ${label.toLowerCase()}`),
    ]);
  return figure(
    "Runs that need a look",
    [
      h(counts.marked ? "span.bad" : "span", number(counts.marked)),
      h("small", ` of ${number(counts.all)}`),
    ],
    links.length > 0 ? links : "None is stuck, failed or lost a handoff",
  );
}

function shortList(runs) {
  const item = (run) =>
    h(
      "li",
      { "data-key": `${run.run} ${run.scope}` },
      runLink(run, `${run.models[0]} · ${count(run.calls, "step")} · ${moment(run.at)}`),
      h("span.amount", cost(run)),
    );
  return h("ol.short", runs.map(item));
}

function unapplied(modes) {
  const watched = ["shadow", "holdout"].filter((mode) => modes[mode]);
  const of = (show) => (mode) => show(modes[mode]);
  const columns = [
    { title: "Mode", cell: modeBadge },
    { title: "Calls", cell: of((sums) => number(sums.calls)) },
    { title: "Cost", cell: of(cost) },
    { title: "Would save", cell: of((sums) => signed(sums.would_save_dollars || null, dollars)) },
    { title: "In tokens", cell: of((sums) => signed(sums.would_save, compact)) },
  ];
  const note = "Estimates, and no part of the savings";
  return watched.length > 0 && card("Sent unchanged", note, table(columns, watched, String));
}

function comparison(arms) {
  const { active, holdout } = arms;
  const difference = (field) =>
    change(active[field] != null && holdout[field] ? active[field] / holdout[field] - 1 : null);
  const mean = (title, field, show) => ({
    title,
    cell: (mode) => (arms[mode] ? show(arms[mode]) : difference(field)),
  });
  const columns = [
    { title: "Group", cell: (mode) => (arms[mode] ? modeBadge(mode) : mode) },
    { title: "Runs", cell: (mode) => number(arms[mode]?.runs) },
    mean("Steps", "calls", (used) => number(used.calls)),
    mean("Tokens", "tokens", (used) => compact(used.tokens)),
    mean("Cost", "cost", cost),
  ];
  return card(
    "Supervised against held out",
    "What the mean run really used. Unfinished runs count, and a few runs prove little",
    table(columns, active ? ["active", "holdout", "Difference"] : ["holdout"], String),
  );
}
