// One run: what went wrong, what it cost, and what happened in it.

import { bill } from "./bill.js";
import { changes } from "./changes.js";
import { h } from "./dom.js";
import { callout, cause, figure, figures, unpriced } from "./figures.js";
import { compact, count, dollars, number, share, sum } from "./format.js";
import { MARKS, badges, columns, name, period, shortTask, stepButton } from "./parts.js";
import { handoffs, radio } from "./team.js";
import { timeline } from "./timeline.js";

export function run(data, page) {
  const { summary } = data;
  const team = columns("team", handoffs(data), radio(data));
  if (!summary) return [h("div.title", h("h1", page.query.run)), team];
  return [
    title(data),
    figures(summary, summary.modes.includes("active") && summary, misses(data.bill)),
    ...Object.entries(summary.marks).map(([mark, at]) => warning(mark, at, data)),
    unpriced(summary),
    cause(data.causes),
    timeline(data, page),
    bill(data.bill),
    changes(data, page),
    team,
  ];
}

function title({ summary, period: covered }) {
  const { run, task, models, upstreams } = summary;
  const [start, more] = shortTask(task);
  const facts = [run, models.join(", "), upstreams.join(", "), period(covered)].filter(Boolean);
  return h(
    "div.title",
    h("h1", start || run),
    h(
      "p.quiet.about",
      badges(summary),
      facts.map((fact, index) => [index > 0 && " · ", h("bdi", fact)]),
    ),
    more,
  );
}

function misses({ misses, parts, total }) {
  const calls = sum(misses.map((each) => each.requests));
  const tokens = `${compact(sum(misses.map((each) => each.tokens)))} tokens`;
  const label = "Lost to cache misses";
  if (!calls) return figure(label, "–", "No miss was seen");
  if (!total) return figure(label, tokens, count(calls, "call"));
  const note = `${count(calls, "call")}, ${share(parts.misses, total)} of the cost`;
  return figure(label, dollars(parts.misses), note);
}

function warning(mark, at, data) {
  const index = data.calls.findIndex((call) => call.at === at);
  const button = index >= 0 && stepButton(data.calls, index, `Go to step ${index + 1}`);
  return callout("bad", MARKS[mark], h("p", WARNINGS[mark](data, data.calls[index]), " ", button));
}

const WARNINGS = {
  stuck({ summary, agents }) {
    const lanes = agents.filter((agent) => agent.stuck).map((agent) => agent.name);
    const { calls, tokens, cost, stopped } = summary.stuck;
    const spent = `${number(tokens)} tokens${cost == null ? "" : ` (${dollars(cost)})`}`;
    const note = summary.modes.includes("active") ? "a note told it so" : "a note was due";
    return [
      name(lanes.join(", ")),
      ` is getting nothing new, and has spent ${count(calls, "step")} and ${spent} since ${note}. `,
      stopped ? "Leadrope stopped it." : "The stop_when_stuck setting can stop such a run.",
    ];
  },

  failed(_, { lane, status }) {
    return ["The last call of ", name(lane), status ? ` got status ${status}.` : " broke off."];
  },

  loss({ handoffs }) {
    const [{ sender, receiver, kind }, ...others] = handoffs.filter((each) => each.loss);
    return [
      [name(receiver), " did not get all that ", name(sender), ` handed on (${kind}).`],
      others.length > 0 && ` ${count(others.length, "more handoff")} lost something too.`,
    ];
  },

  budget: () => "This run has spent its budget, so its requests are refused.",
};
