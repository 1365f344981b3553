// Every run: searched, filtered, sorted and paged by the proxy.

import { h } from "./dom.js";
import { compact, count, dollars, moment, number } from "./format.js";
import { MARKS, badges, cost, signed, titleOf } from "./parts.js";
import { link } from "./place.js";
import { controls, scopeOf } from "./scope.js";
import { table } from "./tables.js";

const FILTERS = { all: "All", marked: "Need a look", ...MARKS };
const COLUMNS = [
  { title: "Model", sort: "model", text: true, cell: models },
  { title: "Steps", sort: "steps", cell: (run) => number(run.calls) },
  { title: "Cost", sort: "cost", cell: spent },
  { title: "Saved", sort: "saved", cell: saved },
  { title: "Started", sort: "started", cell: (run) => moment(run.at) },
];

export function runs(data, { query }) {
  const to = (changes) => link({ ...query, page: 1, ...changes });
  const search = h("input", {
    id: "search",
    type: "search",
    value: query.q ?? "",
    "aria-label": "Search runs",
    placeholder: `Search ${data.is_admin ? "task, " : ""}id, agent or model`,
  });
  const cell = (run) => runLink(run, about(run), scopeOf(query));
  const columns = [{ title: "Task", sort: "task", text: true, cell }, ...COLUMNS];
  return [
    h("div.title.scoped", h("h1", "Runs"), controls(query, data.teams)),
    h(
      "section.card.runs",
      { "aria-label": "Runs" },
      h("form.tools", { role: "search" }, search, only(query), filters(data, to)),
      pager(data, to, { "aria-label": "Paging", "aria-live": "polite" }),
      data.runs.length > 0
        ? table(sortable(columns, data, to), data.runs, (run) => run.run)
        : h("p.empty", "No run of this period matches."),
      data.pages > 1 && pager(data, to, { "aria-label": "Paging, below the list" }),
    ),
  ];
}

export function runLink(run, note, scope) {
  const href = link({ run: run.run, ...scope });
  const title = h("a", { href }, h("bdi", titleOf(run.task) || run.run));
  return h("span.run", title, h("small", badges(run), h("bdi", note)));
}

/** The model or upstream that the list is narrowed to, as a link that widens it again. */
function only(query) {
  return ["model", "upstream"].map((key) => {
    const { [key]: name, page: _page, ...rest } = query;
    const attributes = { href: link(rest), "aria-current": "true", title: `Show every ${key}` };
    return key in query && h("a.chip", attributes, `Only ${key} `, h("bdi", name), " ×");
  });
}

function filters({ counts, show }, to) {
  const filter = ([name, label]) =>
    (counts[name] > 0 || name === show || name === "all") &&
    h(
      "a.chip",
      { href: to({ show: name }), "data-key": name, "aria-current": name === show && "true" },
      `${label} `,
      h("small", number(counts[name])),
    );
  return h("nav.chips", { "aria-label": "Filters" }, Object.entries(FILTERS).map(filter));
}

function sortable(columns, { sort, order }, to) {
  return columns.map((column) => {
    const sorted = column.sort === sort && order;
    const ascends = sorted ? order === "descending" : column.text;
    const href = to({ sort: column.sort, order: ascends ? "ascending" : "descending" });
    return { ...column, sorted, head: h("a", { href }, column.title) };
  });
}

function pager({ page, pages, counts, show }, to, attributes) {
  // At either end the link stays, so that it keeps the focus.
  const turn = (words, wanted) => {
    const nearest = Math.min(pages, Math.max(1, wanted));
    const disabled = nearest !== wanted && "true";
    const href = to({ page: nearest });
    return h("a.chip", { href, "data-turn": words, "aria-disabled": disabled }, words);
  };
  const place = `${count(counts[show], "run")} · page ${number(page)} of ${number(pages)}`;
  return h(
    "nav.pager",
    attributes,
    h("span.quiet", place),
    pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
  );
}

function about({ run, task, team, agents }) {
  const facts = [task && run, team, agents.length > 1 && count(agents.length, "agent")];
  return facts.filter(Boolean).join(" · ");
}

function models({ models: [first, ...others], upstreams }) {
  const more = others.length > 0 && `and ${others.join(", ")}`;
  return [h("bdi", first), h("small", more || upstreams.join(", "))];
}

function spent(run) {
  return [cost(run), h("small", `${compact(run.input_tokens + run.output_tokens)} tokens`)];
}

function saved(run) {
  const unapplied = h("small", `${compact(run.would_save)} if applied`);
  if (!run.modes.includes("active")) return ["–", unapplied];
  const note = run.markers_saved
    ? `${dollars(run.markers_saved)} by markers`
    : `${compact(run.saved)} tokens`;
  return [signed(run.dollars_saved, dollars), h("small", note)];
}
