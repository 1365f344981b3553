// The step that is chosen in the timeline: one call to the model, with its changes.

import { missCause } from "./bill.js";
import { change } from "./changes.js";
import { h } from "./dom.js";
import { clock, count, dollars, duration, number } from "./format.js";
import { badge, callKey, name, shortTask, stepButton } from "./parts.js";
import { handoff } from "./team.js";

// By the form in which a request was sent, after the upstream had refused a fuller one.
const PLAINER = [
  "",
  "Without added cache markers, since the upstream refused the request with them",
  "Without Leadrope's tools, since the upstream refused the request with them",
  "As the client made it, since the upstream refused Leadrope's changes",
];

export function step(data, index, diffs) {
  const { calls, changes, handoffs } = data;
  const call = calls[index];
  const own = changes.flatMap(({ credits }) => credits).filter((credit) => credit.step === index);
  const losses = handoffs.filter((each) => each.loss && each.at === call.at);
  const turn = (to, label) =>
    !!calls[to] && h("span", { "data-key": label }, stepButton(calls, to, label));
  return h(
    "div.step",
    { tabindex: -1, role: "group", "aria-label": `Step ${call.number}` },
    h(
      "h3",
      h("span", `Step ${call.number}`),
      name(call.lane),
      h("bdi.quiet", `${clock(call.at)} · ${duration(call.seconds)} · ${call.model}`),
      call.failed && badge(call.status ? `Status ${call.status}` : "Broken off", "bad"),
      call.stuck && badge("Stuck", "bad"),
      call.over_budget && badge("Over budget", "bad"),
      h("span.turns", turn(index - 1, "Previous"), turn(index + 1, "Next")),
    ),
    h(
      "dl",
      Object.entries(facts(call)).map(([label, text]) => !!text && [h("dt", label), h("dd", text)]),
    ),
    h(
      "ol.list",
      { "data-key": callKey(call) },
      losses.map(handoff),
      own.map((credit) => change(credit, data, diffs, true)),
    ),
    own.length === 0 && h("p.quiet", "Leadrope made no new change in this step."),
  );
}

function facts(call) {
  const { input = 0, cached = 0, output = 0 } = call.usage;
  const usage = `${number(input)} in (${number(cached)} cached), ${number(output)} out`;
  const { cause, tokens, cost, detail } = call.split?.miss ?? {};
  return {
    Task: call.task && shortTask(call.task),
    Saw: call.latest,
    Replied: call.reply,
    "Sent plainer": PLAINER[call.form],
    Tokens:
      call.received &&
      `${number(call.received)} received, ${number(call.forwarded)} sent, by Leadrope's count`,
    Usage: call.reported && [usage, call.cost != null && `, ${dollars(call.cost)}`],
    "Cache miss": cause && [
      `${missCause(cause)}${detail ? ` (${detail})` : ""}: ${count(tokens, "token")}`,
      cost > 0 && `, ${dollars(cost)}`,
    ],
    "Left whole": call.left_whole.join("; "),
  };
}
