// One run: what went wrong, what it cost, and what happened in it.

import { bill } from "./bill.js";
import { cause } from "./causes.js";
import { changes } from "./changes.js";
import { h } from "./dom.js";
import { figure, figures, sentUnchanged, unpriced } from "./figures.js";
import { compact, count, dollars, number, share, sum } from "./format.js";
import { lanes } from "./lanes.js";
import { MARKS, badges, callout, columns, name, period, shortTask, stepButton } from "./parts.js";
import { handoffs, isLost, radio } from "./team.js";
import { timeline } from "./timeline.js";

const EXPIRED = "They have expired or were erased. The figures are of the whole run.";

export function run(stored, page) {
  const data = named(stored);
  const { summary, modes, calls } = data;
  return [
    title(data),
    figures(summary, modes.active, misses(data.bill)),
    ...Object.entries(summary.marks).map(([mark, at]) => warning(mark, at, data)),
    unpriced(summary),
    cause(data.cause, calls.length < summary.calls && " This is judged by the latest steps."),
    calls.length > 0 ? timeline(data, page) : callout("plain", "No steps", h("p", EXPIRED)),
    bill(data.bill),
    ...data.changes.map((account) => changes(account, data, page)),
    !!modes.active && sentUnchanged(modes),
    columns("team", handoffs(data), radio(data)),
  ];
}

/** With a number and a lane for each step, and each handoff's receiver named as its lane is. */
function named({ exchanges, ...data }) {
  const older = Math.max(0, data.summary.calls - exchanges.length);
  const calls = lanes(exchanges).map((lane, index) => ({
    ...exchanges[index],
    lane,
    number: older + index + 1,
  }));
  // A handoff bears the time of the call in which it arrived.
  const laneAt = new Map(calls.map((call) => [call.at, call.lane]));
  const handoffs = data.handoffs.map((each) => ({ ...each, to: laneAt.get(each.at) ?? each.to }));
  return { ...data, calls, handoffs };
}

function title({ summary, to }) {
  const { run, task, team, models, upstreams, at } = summary;
  const [title, more] = shortTask(task);
  const names = [title && run, team, models.join(", "), upstreams.join(", ")];
  const facts = [...names, period(summary, at, to)].filter(Boolean);
  return h(
    "div.title",
    h("h1", title || run),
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
  const { calls } = data;
  // Sums keep their times in milliseconds.
  const marked = calls.findIndex((call) => Math.abs(call.at - at) < 0.001);
  const [words, index = marked] = WARNINGS[mark](data, calls[marked]);
  const button = index >= 0 && stepButton(calls, index, `Go to step ${calls[index].number}`);
  return callout("bad", MARKS[mark], h("p", words, " ", button));
}

// Each gives its words, and may give the index of a better step to go to than the marked one.
// Those words must do without the steps, which can expire before the mark does.
const WARNINGS = {
  stuck({ totals, calls }, call) {
    if (!call || !totals.stuck) return ["An agent was getting nothing new."];
    const { calls: steps, tokens, cost, stopped, since } = totals.stuck;
    const latest = new Map(calls.filter((c) => c.stuck || !c.failed).map((c) => [c.thread, c]));
    const stuck = [...latest.values()].filter((each) => each.stuck);
    const spent = `${number(tokens)} tokens${cost == null ? "" : ` (${dollars(cost)})`}`;
    const note = call.mode === "active" ? "a note told it so" : "a note was due";
    const first = calls.find((each) => each.at === since);
    const noted = calls.findLastIndex(
      (each) =>
        each.thread === first.thread &&
        each.at <= since &&
        each.changes.some(({ action }) => action === "provide_guidance"),
    );
    const words = [
      name([...new Set(stuck.map((each) => each.lane))].join(", ")),
      ` is getting nothing new, and has spent ${count(steps, "step")} and ${spent} since ${note}. `,
      stopped ? "Leadrope stopped it." : "The stop_when_stuck setting can stop such a run.",
    ];
    return [words, noted >= 0 ? noted : undefined];
  },

  failed(_, call) {
    const fate = call?.status ? ` got status ${call.status}.` : call ? " broke off." : " failed.";
    return [["The last call of ", call ? name(call.lane) : "an agent", fate]];
  },

  loss({ handoffs, calls }) {
    const [first, ...others] = handoffs.filter(isLost);
    if (!first) return ["An agent did not get all that another handed on."];
    const { from, to, kind, at } = first;
    const words = [
      [name(to), " did not get all that ", name(from), ` handed on (${kind}).`],
      others.length > 0 && ` ${count(others.length, "more handoff")} lost something too.`,
    ];
    return [words, calls.findIndex((call) => call.at === at)];
  },

  budget: () => ["This run has spent its budget, so its requests are refused."],
};
