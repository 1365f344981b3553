// One run: its timeline, interventions, handoffs and radio threads.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { clock, count, number, percent } from "./format.js";
import { badge, card, causes, headline, modeBadge, name, period, scroller } from "./parts.js";
import { callKey, timeline } from "./timeline.js";

const TRIGGERS = {
  report: "Report",
  error: "Error",
  inefficiency: "Inefficiency",
  memory: "Memory",
  excessive_observation: "Large result",
  history: "Long history",
  radio: "Radio",
  handoff: "Handoff",
  budget: "Budget",
};
const ACTIONS = {
  approve: "Approved",
  provide_guidance: "Guided",
  correct_observation: "Shortened",
  run_verification: "Verified",
  compact: "Compacted",
  deliver: "Delivered",
  restore: "Restored",
  warn: "Warned",
};

export function run(id, data, { selected, diffs }) {
  const { summary } = data;
  return [
    h(
      "div.title",
      h(
        "nav",
        h("a", { href: "#" }, "Overview"),
        " / ",
        h("bdi", id),
        summary?.modes.map(modeBadge),
      ),
      h("h1", summary?.task || id),
      data.period && period(data.period),
    ),
    summary && headline(summary),
    causes(data.causes),
    summary && timeline(data, selected),
    summary && interventions(data.calls, diffs),
    h("div.pair", handoffs(data.handoffs), radio(data)),
  ];
}

function list(title, note, items) {
  return card(title, note, items.length > 0 && scroller(title, h("ol.list", items)));
}

function interventions(calls, diffs) {
  const items = calls.flatMap((call, step) =>
    call.changes.map((change, index) =>
      h("li", { "data-key": `${callKey(call)} ${index}` }, intervention(call, step, change, diffs)),
    ),
  );
  const note = items.length ? "Open one to compare. Tokens are estimates, for one request" : "None";
  return list("Interventions", note, items);
}

function intervention(call, step, change, diffs) {
  const tone = change.action === "correct_observation" ? "active" : "note";
  const trigger = TRIGGERS[change.trigger] ?? change.trigger;
  const tokens = `${change.saved > 0 ? "saves" : "adds"} ${number(Math.abs(change.saved))}`;
  return h(
    "details.intervention",
    { "data-diff": change.diff || null },
    h(
      "summary",
      badge(ACTIONS[change.action] ?? change.action, tone),
      h(
        "span.reason",
        h("span", h("b", `${trigger}: `), h("bdi", change.reason)),
        h(
          "small",
          `Step ${step + 1} · `,
          name(call.agent),
          !!change.tool && [" · ", name(change.tool)],
        ),
      ),
      call.mode !== "active" && badge("Not applied", call.mode),
      change.saved !== 0 && h("span.tokens", tokens),
    ),
    change.diff ? loaded(diffs.get(change.diff)) : h("p.quiet", "No text was kept for this one."),
  );
}

function loaded(texts) {
  if (!texts) return h("p.quiet", "Loading…");
  return texts instanceof Error ? h("p.quiet", texts.message) : diff(texts);
}

function handoffs(all) {
  const lost = all.filter((each) => each.loss);
  const note = all.length ? `${lost.length} of ${all.length} lost something` : "None seen";
  const items = [...lost, ...all.filter((each) => !each.loss)].map(handoff);
  return list("Handoffs", note, items);
}

function handoff({ at, sender, receiver, kind, comparison, loss, restored }) {
  const { verdict, kept, missing, lost } = comparison;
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
    missing.length > 0 &&
      h(
        "p.facts",
        h("small", "Missing"),
        missing.map((fact) => h("code", fact)),
      ),
    !!lost && scroller("Lost text", h("del.lines", lost)),
  );
}

function radio({ threads, older_messages }) {
  const older = older_messages ? `; ${count(older_messages, "older message")} not shown` : "";
  const note = threads.length ? count(threads.length, "thread") + older : "No threads";
  return list("Radio", note, threads.map(thread));
}

function thread({ name: title, participants, messages }) {
  return h(
    "li.thread",
    { "data-key": title },
    h("h3", h("bdi", `# ${title}`), h("small", participants.join(", "))),
    h("ol", messages.map(message)),
  );
}

function message({ id, sender, content, mentions, at }) {
  const named = mentions.map((agent) => badge(`@${agent}`, "note"));
  const byline = h("p.byline", name(sender), named, h("small", clock(at)));
  return h("li.message", { "data-key": id }, byline, h("p.words", content));
}
