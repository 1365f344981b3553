// A run's calls from left to right, with a lane for each agent.

import { h } from "./dom.js";
import { clock, count, dollars, duration, number } from "./format.js";
import { badge, card, name } from "./parts.js";

const CALLS_PER_TICK = 4;

export const callKey = (call) => `${call.thread}@${call.at}`;
const failed = (call) => call.status === 0 || call.status >= 400;

export function timeline({ agents, calls, handoffs }, selectedKey) {
  const selected = calls.find((call) => callKey(call) === selectedKey);
  const largest = Math.max(1, ...calls.map((call) => Math.max(call.received, call.forwarded)));
  // A handoff bears the time of the call in which it arrived.
  const losses = new Set(handoffs.filter((each) => each.loss).map((each) => each.at));

  const button = (call, index) => {
    const marks = [
      call.changes.length > 0 && ["changed", count(call.changes.length, "intervention")],
      losses.has(call.at) && ["lost", "handoff loss"],
      failed(call) && ["failed", "failed"],
    ].filter(Boolean);
    const label = [`Step ${index + 1}`, call.agent, `${number(call.forwarded)} tokens sent`]
      .concat(marks.map(([, words]) => words))
      .join(", ");
    return h(
      "button.call",
      {
        "data-key": callKey(call),
        "data-step": index,
        "aria-label": label,
        "aria-pressed": String(call === selected),
        title: label,
        tabindex: call === (selected ?? calls[0]) ? 0 : -1,
        style: `grid-column: ${index + 1}`,
      },
      h(
        "span.marks",
        marks.map(([mark]) => h(`i.${mark}`)),
      ),
      h("i.received", { style: `--size: ${call.received / largest}` }),
      h("i.forwarded", { style: `--size: ${call.forwarded / largest}` }),
    );
  };
  const buttons = Map.groupBy(calls.map(button), (_, index) => calls[index].agent);
  const tick = (call, index) =>
    index % CALLS_PER_TICK === 0 &&
    h("span", { style: `grid-column: ${index + 1}` }, clock(call.at));

  return card(
    "Timeline",
    legend(),
    h(
      "div.timeline",
      h(
        "div.lanes",
        { style: `--calls: ${calls.length}` },
        agents.map((agent) => lane(agent, buttons.get(agent.name))),
        h(
          "div.lane.times",
          { "aria-hidden": "true" },
          h("div.who"),
          h("div.track", calls.map(tick)),
        ),
      ),
    ),
    selected
      ? details(selected, calls.indexOf(selected))
      : h("p.quiet.hint", "Choose a step to see it. The arrow keys move between steps."),
  );
}

/** The step to which a key moves from `button`, if any. */
export function neighbour(button, key) {
  const steps = [...button.closest(".lanes").querySelectorAll(".call")];
  steps.sort((a, b) => a.dataset.step - b.dataset.step);
  const here = steps.indexOf(button);
  const moves = { ArrowLeft: here - 1, ArrowRight: here + 1, Home: 0, End: steps.length - 1 };
  return steps[moves[key]];
}

function legend() {
  const entries = {
    forwarded: "Tokens sent",
    received: "Removed",
    changed: "Intervention",
    lost: "Handoff loss",
    failed: "Failed",
  };
  return Object.entries(entries).map(([mark, words]) => h("span.legend", h(`i.${mark}`), words));
}

function lane(agent, buttons) {
  const parent = agent.parent != null && [" for ", name(agent.parent)];
  return h(
    "div.lane",
    { "data-key": `agent ${agent.name}`, role: "group", "aria-label": agent.name || "agent" },
    h("div.who", name(agent.name), h("small", count(agent.calls, "step"), parent)),
    h("div.track", buttons),
  );
}

function details(call, index) {
  const { input, cached, output } = call.usage;
  const usage = `${number(input)} in (${number(cached)} cached), ${number(output)} out`;
  const facts = {
    "Tokens, est.": `${number(call.received)} received, ${number(call.forwarded)} sent`,
    Usage: call.reported && [usage, call.cost != null && `, ${dollars(call.cost)}`],
    Task: call.task,
    Saw: call.latest,
    Changed: call.changes.map((change) => change.reason).join("; "),
    "Left whole": call.left_whole.join("; "),
    Replied: call.reply,
  };
  return h(
    "div.step",
    h(
      "h3",
      h("span", `Step ${index + 1}`),
      name(call.agent),
      h("bdi.quiet", `${clock(call.at)} · ${duration(call.seconds)} · ${call.model}`),
      failed(call) && badge(call.status ? `Status ${call.status}` : "Broken off", "bad"),
      call.over_budget && badge("Over budget", "bad"),
    ),
    h(
      "dl",
      Object.entries(facts).map(([label, text]) => !!text && [h("dt", label), h("dd", text)]),
    ),
  );
}
