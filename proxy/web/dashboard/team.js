// What the agents of a run handed on, and what they told each other.

import { h } from "./dom.js";
import { clock, count, percent } from "./format.js";
import { badge, card, folded, name } from "./parts.js";

export function handoffs({ handoffs: all }) {
  const lost = all.filter((each) => each.loss);
  const ordered = [...lost, ...all.filter((each) => !each.loss)];
  const list = folded(ordered, 5, (some) => h("ol.list", some.map(handoff)));
  return all.length > 0 && card("Handoffs", `${lost.length} of ${all.length} lost something`, list);
}

export function handoff({ at, sender, receiver, kind, comparison, loss, restored }) {
  const { verdict, kept, missing, lost } = comparison;
  const facts = missing.map((fact) => h("code", fact));
  return h(
    "li.handoff",
    { "data-key": `${at} ${sender}` },
    h(
      "p.byline",
      h("span", name(sender), " → ", name(receiver)),
      badge(verdict, loss ? "bad" : "plain"),
      restored && badge("restored", "active"),
      h("small", `${kind}, ${percent(kept)} kept`),
    ),
    facts.length > 0 && h("p.facts", h("small", "Missing"), facts),
    !!lost && h("del.lines", { tabindex: 0, role: "group", "aria-label": "Lost text" }, lost),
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
    "A mention arrives with an agent's next tool result, so none reaches one that is done.";
  return h(
    "li.message",
    { "data-key": id },
    byline,
    h("p.words", content),
    undelivered.length > 0 && h("small", why),
  );
}
