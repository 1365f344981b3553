// A run's calls from left to right, with a lane for each agent.

import { h } from "./dom.js";
import { count, dollars, moment, number } from "./format.js";
import { callKey, card, name } from "./parts.js";
import { step } from "./step.js";
import { isLost } from "./team.js";

const SIGNS = {
  changed: "Change",
  missed: "Cache miss",
  lost: "Handoff loss",
  stuck: "Stuck",
  failed: "Failed",
};

export function timeline(data, { query, diffs }) {
  const { calls, handoffs } = data;
  const selected = calls.findIndex((call) => callKey(call) === query.step);
  const largest = Math.max(1, ...calls.map((call) => Math.max(call.received, call.forwarded)));
  // A handoff bears the time of the call in which it arrived.
  const losses = new Set(handoffs.filter(isLost).map((each) => each.at));
  const signs = calls.map((call) => signsOf(call, losses));

  const button = (call, index) => {
    const label = [`Step ${call.number}`, call.lane, `${number(call.forwarded)} tokens sent`]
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
  const lanes = [...buttons].map(([title, own]) => lane(title, own, data));

  return card(
    "Timeline",
    legend(data.summary, new Set(signs.flat())),
    h("div.lanes", { style: `--calls: ${calls.length}` }, lanes),
    selected >= 0
      ? step(data, selected, diffs)
      : h(
          "p.quiet.hint",
          calls[0].number > 1 && `The latest ${count(calls.length, "step")}, `,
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
    missed: call.split?.miss,
    lost: losses.has(call.at),
    stuck: call.stuck,
    failed: call.failed,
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

/** The ledger has a cost for each agent's name, so namesakes have none of their own. */
function lane(title, buttons, { agents, calls }) {
  const sums = agents.find((agent) => agent.name === title) ?? { calls: buttons.length };
  const spent = sums.cost != null && ` · ${dollars(sums.cost)}`;
  const first = calls[buttons[0].dataset.step];
  const parent = first.parent && calls.find((call) => call.thread === first.parent);
  const about = [count(sums.calls, "step"), spent, !!parent && [" · for ", name(parent.lane)]];
  return h(
    "div.lane",
    { "data-key": `agent ${title}`, role: "group", "aria-label": title || "agent" },
    h("div.who", name(title), h("small", about)),
    h("div.track", buttons),
  );
}
