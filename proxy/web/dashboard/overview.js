// The first page: savings, and the runs.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { MODES, change, compact, count, duration, moment, number } from "./format.js";
import { card, causes, cost, headline, link, modeBadge } from "./parts.js";
import { period, row, scroller, signed, table } from "./parts.js";

export function overview(data) {
  if (!data.period) return [welcome()];
  const { modes, series } = data;
  const each = `Estimated tokens in each ${duration(series.step).replace(/^1 /, "")}`;
  const apart = ["shadow", "holdout"].filter((mode) => modes[mode]);
  return [
    h("div.title", h("h1", "Overview"), period(data.period)),
    modes.active && apart.length > 0 && h("h2", "Supervised calls"),
    modes.active && headline(modes.active),
    causes(data.causes),
    modes.active && card("Net savings", each, chart(series, "active")),
    data.arms.holdout && comparison(data.arms),
    apart.length > 0 &&
      h(
        "div.pair",
        apart.map((mode) => unsupervised(mode, modes[mode], series)),
      ),
    runs(data),
  ];
}

function welcome() {
  const base = new URL("..", location.href).href.replace(/\/$/, "");
  const line = (text) => scroller("Command", h("pre.command", text));
  return h(
    "section.card.notice",
    h("h1", "No traffic yet"),
    h("p", "Point your agent at Leadrope and run it. Its calls will appear here."),
    line(`export OPENAI_BASE_URL=${base}/v1`),
    h("p.quiet", "Or, for Anthropic's and Ollama's clients:"),
    line(`export ANTHROPIC_BASE_URL=${base}\nexport OLLAMA_HOST=${base}`),
  );
}

function unsupervised(mode, { calls, would_save }, series) {
  const note = `${count(calls, "call")} sent unchanged. Estimate: ${number(would_save)} tokens`;
  return card(`${MODES[mode]}: would have saved`, note, chart(series, mode));
}

function comparison({ active, holdout }) {
  const arm = (mode, used) =>
    row(
      mode,
      modeBadge(mode),
      number(used.runs),
      number(used.calls),
      compact(used.tokens),
      cost(used),
    );
  const difference = (of) =>
    change(active[of] != null && holdout[of] ? active[of] / holdout[of] - 1 : null);
  const title = "Supervised against held out";
  return card(
    title,
    "What the mean run really used. Unfinished runs count, and a few runs prove little",
    table(
      title,
      ["", "Runs", "Steps a run", "Tokens a run", "Cost a run"],
      [
        active && arm("active", active),
        arm("holdout", holdout),
        active && row("change", "Difference", "", ...["calls", "tokens", "cost"].map(difference)),
      ],
    ),
  );
}

function runs({ runs, run_count }) {
  const columns = [
    "Run",
    "Saved, est.",
    "Cost",
    "Steps",
    "Agents",
    "Interventions",
    "Mode",
    "Started",
  ];
  const note = runs.length < run_count && `The latest ${runs.length} of ${number(run_count)}`;
  return card("Runs", note, table("Runs", columns, runs.map(runRow)));
}

function runRow(run) {
  const href = link({ run: run.run, scope: run.scope });
  return row(
    href,
    h("a.run", { href }, h("bdi", run.task || "No task recorded"), h("small", run.run)),
    run.modes.includes("active") ? signed(run.saved) : "–",
    cost(run),
    number(run.calls),
    number(run.agents),
    number(run.interventions),
    run.modes.map(modeBadge),
    moment(run.at),
  );
}
