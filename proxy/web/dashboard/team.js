// What the agents of a run handed on, and what they told each other.

import { h } from "./dom.js";
import { clock, count, number, percent } from "./format.js";
import { badge, card, folded, name } from "./parts.js";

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

export function handoff({ at, sender, receiver, kind, verdict, kept, missing, lost, ...state }) {
  const item = (badges, note, ...content) =>
    h(
      "li.handoff",
      { "data-key": `${at} ${sender}` },
      h("p.byline", h("span", name(sender), " → ", name(receiver)), badges, h("small", note)),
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

export function radio({ threads, older_messages }) {
  const older = older_messages ? `; ${count(older_messages, "older message")} not shown` : "";
  const note = count(threads.length, "thread") + older;
  return threads.length > 0 && card("Radio", note, h("ol.list", threads.map(thread)));
}

function thread({ name: title, participants, messages }) {
  return h(
    "li.thread",
    { "data-key": title },
    h("h3", h("bdi", `# ${title}`), h("small", participants.join(", "))),
    h("ol", messages.map(message)),
  );
}

function message({ id, sender, content, mentions, undelivered, at }) {
  const named = mentions.map((agent) =>
    undelivered.includes(agent)
      ? badge([h("bdi", `@${agent}`), " not delivered"], "bad")
      : badge([h("bdi", `@${agent}`), " delivered"], "active"),
  );
  const byline = h("p.byline", name(sender), named, h("small", clock(at)));
  const why =
    "A mention arrives with the agent's next tool result, in a request that succeeds.";
  return h(
    "li.message",
    { "data-key": id },
    byline,
    h("p.words", content),
    undelivered.length > 0 && h("small", why),
  );
}
