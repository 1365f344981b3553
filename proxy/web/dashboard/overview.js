// The first page: what the agents cost, where it went, what to change, and which runs to look at.

import { bill } from "./bill.js";
import { cause } from "./causes.js";
import { h } from "./dom.js";
import { figure, figures, sentUnchanged, unpriced, unsupervised } from "./figures.js";
import { count, moment, number } from "./format.js";
import { welcome } from "./notices.js";
import { MARKS, card, columns, cost, period } from "./parts.js";
import { link } from "./place.js";
import { noProof, proof } from "./proof.js";
import { runLink } from "./runs.js";
import { controls, scopeOf } from "./scope.js";
import { breakdowns, byTeam, overTime } from "./spend.js";

export function overview(data, { query }) {
  if (data.is_new) return [welcome(data)];
  const { totals, counts, modes } = data;
  const scope = scopeOf(query);
  const covered = totals.calls ? period(totals, data.from, data.to) : "No calls in this period";
  const title = h(
    "div.title.scoped",
    h("h1", "Overview"),
    controls(query, data.teams),
    h("p.quiet", covered),
  );
  if (!totals.calls) return [title, unsupervised(totals)];
  const toRuns = (show, words) => h("a", { href: link({ view: "runs", ...scope, show }) }, words);
  return [
    title,
    figures(totals, modes.active, attention(counts, toRuns)),
    unpriced(totals),
    unsupervised(totals),
    cause(data.cause, " This is judged by the latest runs."),
    byTeam(data, scope),
    !!modes.holdout && proof(query),
    bill(data.bill),
    columns(
      "runs",
      counts.marked > 0 &&
        card("Need a look", toRuns("marked", "All that do"), shortList(data.marked, scope)),
      card("Latest runs", toRuns("all", "All runs"), shortList(data.runs, scope)),
    ),
    overTime(data),
    breakdowns(data, scope),
    sentUnchanged(modes),
    !modes.holdout && noProof(),
  ];
}

function attention(counts, toRuns) {
  const links = Object.entries(MARKS)
    .filter(([mark]) => counts[mark])
    .map(([mark, label], index) => [
      index > 0 && " · ",
      toRuns(mark, `${counts[mark]} ${label.toLowerCase()}`),
    ]);
  return figure(
    "Runs that need a look",
    [
      h(counts.marked ? "span.bad" : "span", number(counts.marked)),
      h("small", ` of the latest ${number(counts.all)}`),
    ],
    links.length > 0 ? links : "None is stuck, failed or lost a handoff",
  );
}

function shortList(runs, scope) {
  const item = (run) =>
    h(
      "li",
      { "data-key": run.run },
      runLink(run, `${run.models[0]} · ${count(run.calls, "step")} · ${moment(run.at)}`, scope),
      h("span.amount", cost(run)),
    );
  return h("ol.short", runs.map(item));
}
