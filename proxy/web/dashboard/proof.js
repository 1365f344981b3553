// Whether Leadrope saves or does harm: its own runs, set against those that were held out.

import { get } from "./api.js";
import { h } from "./dom.js";
import { MODES, number } from "./format.js";
import { card } from "./parts.js";
import { scopeOf, withPeriod } from "./scope.js";
import { table } from "./tables.js";

const TITLE = "Against held-out runs";
const FRESH = 60_000; // milliseconds; the proxy reads every run of the period for it
const TONES = { saves: "active", harms: "bad", undecided: "plain" };

let latest = {}; // the scope that was last asked about, when that was, and the answer

const keyOf = (query) => JSON.stringify(withPeriod(scopeOf(query)));

/** Ask again if the scope has changed or the answer is old. Resolves to whether it did. */
export async function renewProof(query) {
  const key = keyOf(query);
  if (key !== latest.key) latest = { key, at: -Infinity };
  const own = latest;
  if (own.at > performance.now() - FRESH) return false;
  own.at = Infinity; // while the question is under way
  own.answer = await get("proof", JSON.parse(key));
  own.at = performance.now();
  return true;
}

export function proof(query) {
  const answer = latest.key === keyOf(query) && latest.answer;
  if (!answer) return card(TITLE, "", h("p.quiet", { "aria-busy": "true" }, "Comparing…"));
  if (answer instanceof Error) return card(TITLE, "", h("p.bad", answer.message));
  if (!answer.proof) return null;
  const { runs, measures, notes, verdict, sentence } = answer.proof;
  const columns = [
    { title: "Measure", cell: ({ label }) => label },
    { title: MODES.active, cell: ({ shown }) => shown.active },
    { title: MODES.holdout, cell: ({ shown }) => shown.holdout },
    { title: "Change", cell: ({ shown }) => shown.change },
    { title: "95% interval", cell: ({ shown }) => shown.interval },
  ];
  return card(
    TITLE,
    `${number(runs.active)} supervised and ${number(runs.holdout)} held out. Renewed each minute`,
    measures.length > 0 && table(columns, measures, ({ name }) => name),
    notes.map((note) => h("p.quiet", note)),
    h(`p.verdict.${TONES[verdict]}`, sentence),
  );
}

export function noProof() {
  const how = [
    "Set ",
    h("code", "holdout"),
    " to a share of runs to leave untouched, such as 0.1.",
  ];
  const words =
    "No run of this period was held out, so nothing here shows whether Leadrope does harm. ";
  return card(TITLE, "", h("p.quiet", words, how));
}
