// What the agents of a run handed on, and what they told each other.

import { h } from "./dom.js";
import { clock, count, number, percent } from "./format.js";
import { badge, card, folded, name } from "./parts.js";

const MOST_MESSAGES = 200; // of one thread
const NOT_CHECKED = "not checked";

export const isLost = ({ loss, restored }) => loss && !restored;

export function handoffs({ handoffs: all, summary }) {
  const rank = (each) => (isLost(each) ? 0 : each.loss || each.verdict === NOT_CHECKED ? 1 : 2);
  const ordered = all.toSorted((a, b) => rank(a) - rank(b));
  const list = folded(ordered, 5, (some) => h("ol.list", some.map(handoff)));
  const { handoffs: total, losses, restored, not_checked } = summary;
  const note = [
    `${number(losses - restored)} of ${number(total)} lost something`,
    restored > 0 && `, ${number(restored)} restored`,
    not_checked > 0 && `, ${number(not_checked)} not checked`,
  ];
  return all.length > 0 && card("Handoffs", note, list);
}

export function handoff({ at, from, to, kind, verdict, kept, missing, lost, ...state }) {
  const item = (badges, note, ...content) =>
    h(
      "li.handoff",
      { "data-key": `${at} ${from}` },
      h("p.byline", h("span", name(from), " → ", name(to)), badges, h("small", note)),
      content,
    );
  // In place of missing facts, it has the reason why it was not checked.
  if (verdict === NOT_CHECKED) return item(badge(verdict, "note"), kind, h("small", missing));
  const [tag, label] = state.restored ? ["ins", "Put back"] : ["del", "Missing"];
  const facts = missing.map((fact) => h("code", fact));
  const text = { tabindex: 0, role: "group", "aria-label": `${label}: the text` };
  return item(
    state.restored ? badge("restored", "active") : badge(verdict, state.loss ? "bad" : "plain"),
    state.restored ? `${kind}, ${verdict} on the way` : `${kind}, ${percent(kept)} kept`,
    facts.length > 0 && h("p.facts", h("small", label), facts),
    !!lost && h(`${tag}.lines`, text, lost),
  );
}

export function radio({ threads, unheard }) {
  const missed = new Map(Object.entries(unheard).map(([agent, ids]) => [agent, new Set(ids)]));
  const list = h(
    "ol.list",
    threads.map((each) => thread(each, missed)),
  );
  return threads.length > 0 && card("Radio", count(threads.length, "thread"), list);
}

function thread({ name: title, participants, messages }, missed) {
  const older = messages.length - MOST_MESSAGES;
  return h(
    "li.thread",
    { "data-key": title },
    h("h3", h("bdi", `# ${title}`), h("small", participants.join(", "))),
    older > 0 && h("small", `${count(older, "older message")} not shown`),
    h(
      "ol",
      messages.slice(-MOST_MESSAGES).map((each) => message(each, missed)),
    ),
  );
}

function message({ id, sender, content, mentions, at }, missed) {
  const undelivered = mentions.filter((agent) => missed.get(agent).has(id));
  const named = mentions.map((agent) =>
    undelivered.includes(agent)
      ? badge([h("bdi", `@${agent}`), " not delivered"], "bad")
      : badge([h("bdi", `@${agent}`), " delivered"], "active"),
  );
  const byline = h("p.byline", name(sender), named, h("small", clock(at)));
  const why = "A mention arrives with the agent's next tool result, in a request that succeeds.";
  return h(
    "li.message",
    { "data-key": id },
    byline,
    h("p.words", content),
    undelivered.length > 0 && h("small", why),
  );
}
