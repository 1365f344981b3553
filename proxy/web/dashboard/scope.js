// The period and the team that the overview and the list of runs are about.

import { h } from "./dom.js";
import { NO_TEAM } from "./format.js";

const ALL_TEAMS = "*"; // no team can have this name
const USUAL = { since: "29d", until: "" };

/** The part of an address that stays the same from page to page. */
export function scopeOf({ since, until, team }) {
  const given = Object.entries({ since, until, team }).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given);
}

export const withPeriod = (query) =>
  "since" in query || "until" in query ? query : { ...USUAL, ...query };

/** A day in UTC, in the month that is so many `months` from this one. */
function date(months, day) {
  const now = new Date();
  const time = Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + months, day);
  return new Date(time).toISOString().slice(0, 10);
}

const daysAgo = (days) => date(0, new Date().getUTCDate() - days);
const asDate = (end) => end.replace(/^(\d{1,5})d$/, (_, days) => daysAgo(days));

function periods() {
  return {
    Today: { since: "0d", until: "" },
    "Last 7 days": { since: "6d", until: "" },
    "Last 30 days": USUAL,
    "This month": { since: date(0, 1), until: "" },
    "Last month": { since: date(-1, 1), until: date(0, 0) },
    "All time": { since: "", until: "" },
    "Choose days": { since: daysAgo(7), until: daysAgo(0) },
  };
}

export function controls(query, teams) {
  const { since = "", until = "", team = ALL_TEAMS } = withPeriod(query);
  const named = Object.entries(periods());
  const [chosen] =
    named.find(([, period]) => period.since === since && period.until === until) ?? named.at(-1);
  const select = (name, label, options, current) =>
    h(
      "select",
      { name, "aria-label": label, "data-key": name, "data-value": current },
      options.map(([value, text]) => h("option", { value, "data-key": value }, text)),
    );
  const day = (name, label, value) =>
    h("input", {
      name,
      type: "date",
      "aria-label": label,
      "data-key": name,
      "data-value": asDate(value),
    });
  const names = [...new Set([ALL_TEAMS, ...teams, team])];
  const teamName = (name) => (name === ALL_TEAMS ? "All teams" : name || NO_TEAM);
  return h(
    "form.scope",
    select(
      "period",
      "Period",
      named.map(([name]) => [name, name]),
      chosen,
    ),
    chosen === named.at(-1)[0] && [
      day("since", "First day, in UTC", since),
      day("until", "Last day, in UTC", until),
    ],
    (team !== ALL_TEAMS || teams.some(Boolean)) &&
      select(
        "team",
        "Team",
        names.map((name) => [name, teamName(name)]),
        team,
      ),
  );
}

/** The query after one of the controls has changed. */
export function changed({ page: _page, ...query }, { name, value }) {
  const next = { ...query, ...(name === "period" ? periods()[value] : { [name]: value }) };
  if (next.team === ALL_TEAMS) delete next.team;
  return next;
}
