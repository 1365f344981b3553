// A run's calls from left to right, with a lane for each agent.

import { h } from "./dom.js";
import { count, dollars, moment, number } from "./format.js";
import { callKey, card, failed, name } from "./parts.js";
import { step } from "./step.js";

const SIGNS = {
  changed: "Change",
  missed: "Cache miss",
  lost: "Handoff loss",
  stuck: "Stuck",
  failed: "Failed",
};

export function timeline(data, { selected: key, diffs }) {
  const { agents, calls, handoffs } = data;
  const selected = calls.findIndex((call) => callKey(call) === key);
  const largest = Math.max(1, ...calls.map((call) => Math.max(call.received, call.forwarded)));
  // A handoff bears the time of the call in which it arrived.
  const losses = new Set(handoffs.filter((each) => each.loss).map((each) => each.at));
  const signs = calls.map((call) => signsOf(call, losses));

  const button = (call, index) => {
    const label = [`Step ${index + 1}`, call.lane, `${number(call.forwarded)} tokens sent`]
      .concat(signs[index].map((sign) => SIGNS[sign].toLowerCase()))
      .join(", ");
    const kept = call.mode === "active" ? call.forwarded : call.forwarded - call.would_save;
    return h(
      "button.call",
      {
        "data-key": callKey(call),
        "data-call": callKey(call),
        "data-step": index,
        "aria-label": label,
        "aria-pressed": String(index === selected),
        title: label,
        tabindex: index === Math.max(0, selected) ? 0 : -1,
        style: `grid-column: ${index + 1}`,
      },
      h(
        "span.signs",
        signs[index].map((sign) => h(`i.${sign}`)),
      ),
      h("i.received", { style: `--size: ${call.received / largest}` }),
      h("i.forwarded", { style: `--size: ${kept / largest}` }),
    );
  };
  const buttons = Map.groupBy(calls.map(button), (_, index) => calls[index].lane);
  const lanes = agents.map((agent) => lane(agent, buttons.get(agent.name)));

  return card(
    "Timeline",
    legend(data.summary, new Set(signs.flat())),
    h("div.lanes", { style: `--calls: ${calls.length}` }, lanes),
    selected >= 0
      ? step(data, selected, diffs)
      : h(
          "p.quiet.hint",
          `${moment(calls[0].at, calls.at(-1).at)}. `,
          "Choose a step to see its changes. The arrow keys move between steps.",
        ),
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

function signsOf(call, losses) {
  const holds = {
    changed: call.changes.length > 0,
    missed: call.miss,
    lost: losses.has(call.at),
    stuck: call.stuck,
    failed: failed(call),
  };
  return Object.keys(SIGNS).filter((sign) => holds[sign]);
}

function legend({ modes }, used) {
  const applied = modes.includes("active");
  const entries = [
    ["forwarded", applied ? "Tokens sent" : "Would be sent"],
    ["received", applied ? "Removed" : "Would be removed"],
    ...Object.entries(SIGNS).filter(([sign]) => used.has(sign)),
  ];
  const entry = ([sign, words]) => h("span.legend", h(`i.${sign}`), words);
  return h("span.legends", entries.map(entry));
}

function lane(agent, buttons) {
  const spent = agent.cost != null && ` · ${dollars(agent.cost)}`;
  const parent = agent.parent != null && [" · for ", name(agent.parent)];
  return h(
    "div.lane",
    { "data-key": `agent ${agent.name}`, role: "group", "aria-label": agent.name || "agent" },
    h("div.who", name(agent.name), h("small", count(agent.calls, "step"), spent, parent)),
    h("div.track", buttons),
  );
}
