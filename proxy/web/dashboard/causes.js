// Why shortening saved nothing, in words, and what to do about it.

import { h } from "./dom.js";
import { number } from "./format.js";
import { callout } from "./parts.js";

const LESS = "Have the tool return less.";
// For each kind of large result that stayed whole: why it did, and what to do.
const LEFT_WHOLE = new Map([
  ["file", ["an agent edits files by exact match", "Have the agent read less of each file."]],
  ["exempt tool", ["the tool is named in exempt_tools", "Take it off that list."]],
  ["repeated after a cut", ["the agent asked again after a cut", "Nothing: it needed them."]],
  [
    "a named speaker's words",
    ["Leadrope never cuts what a person or another agent said", "Have the speakers write less."],
  ],
  ["a person's answer", ["Leadrope never cuts what a person said", "Nothing."]],
  ["too large to work on", ["they were too large to work on", LESS]],
  ["", ["a purifier failed", "Look for the error in the log."]],
]);
const NO_SHORTER = [
  "the purifiers that are on found nothing safe to remove",
  `${LESS} Also see the settings off and cut_above.`,
];
const SPENT_ON = {
  notes: ["Leadrope's notes and messages", "Read them among the run's changes."],
  hidden_rounds: [
    "hidden rounds",
    "If the agent keeps recalling one tool's results, name that tool in exempt_tools.",
  ],
  supervisor: ["the supervisor", "Unset supervisor_model. The rules work without it."],
};

/** What Leadrope spent most on, and what to do. It blames only tools that were really added. */
function overhead({ dearest, added_tools: tools }) {
  const radio = tools.includes("send_message");
  const unless = "If all your runs are like this, start Leadrope";
  if (dearest === "hidden_rounds" && radio) return ["hidden rounds", `${unless} without --radio.`];
  if (dearest !== "tools") return SPENT_ON[dearest];
  if (radio) return ["the radio's tools", `${unless} without --radio.`];
  if (tools.includes("leadrope_recall")) return ["the recall tool", `${unless} with --no-recall.`];
  return ["what Leadrope added to the requests", "Nothing needs to change."];
}

const belowZero = (found) =>
  found.net < 0 ? ` The figure is below zero because of ${overhead(found)[0]}.` : "";
const unchanged = ({ net }) =>
  `The calls went out unchanged. They would have saved ${number(net)} tokens.`;

// Each gives a title, the detail and the advice.
const REASONS = {
  all_failed: ({ status }) => [
    "No call succeeded",
    `One got ${status ? `status ${status}` : "no whole reply"}.`,
    "Check the upstream's address, the key and the model's name.",
  ],
  shadow: (found) => [
    "Shadow mode",
    unchanged(found),
    "To save them, set mode to active, and send no X-Leadrope-Mode header.",
  ],
  holdout: (found) => [
    "Held out",
    unchanged(found),
    "Lower the holdout setting to supervise more runs.",
  ],
  refused: () => [
    "The upstream refused Leadrope's changes",
    "So the requests went out as the client made them.",
    "Look for the upstream's error in the log.",
  ],
  outweighed(found) {
    const [what, advice] = overhead(found);
    const [were, took] =
      found.mode === "active" ? ["were", "took"] : ["would have been", "would have taken"];
    const detail = `Results ${were} shortened, but ${what} ${took} more than that saved.`;
    return ["Overhead outweighed the savings", detail, advice];
  },
  too_late: (found) => [
    "The changes came too late",
    `The only calls with a shortened result failed, and were not billed.${belowZero(found)}`,
    "Look at why those calls failed.",
  ],
  no_results: (found) => [
    "No tool results were seen",
    `Leadrope shortens nothing else.${belowZero(found)}`,
    "If they arrive as user messages, name their first words in the markers setting.",
  ],
  left_whole(found) {
    const [[kind, times], ...others] = found.left_whole;
    const [why, advice] = LEFT_WHOLE.get(kind) ?? NO_SHORTER;
    const share = others.length > 0 ? `For ${number(times)} of them, that is` : "That is";
    return ["Results were left whole", `${share} because ${why}.${belowZero(found)}`, advice];
  },
  small: (found) => [
    "The results were small",
    `None was worth shortening.${belowZero(found)}`,
    found.net < 0 ? overhead(found)[1] : "Nothing needs to change.",
  ],
};

/** `basis` says which calls the reason comes from, where that may not be all of them. */
export function cause(found, basis = "") {
  if (!found) return null;
  const [title, detail, advice] = REASONS[found.reason](found);
  return callout(
    "note",
    "Why shortening saved nothing",
    h("p", h("b", `${title}. `), detail, !!found.mode && basis),
    h("p", h("b", "What to do: "), advice),
  );
}
