// Keep the page that the address names up to date, and answer the reader's input.

import { get, keepToken } from "./api.js";
import { compared } from "./compare.js";
import { h, patch } from "./dom.js";
import { failure, login, withoutText } from "./notices.js";
import { overview } from "./overview.js";
import { arrive, asked, link, rename, restore } from "./place.js";
import { renewProof } from "./proof.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { changed, controls, scopeOf, withPeriod } from "./scope.js";
import { neighbour } from "./timeline.js";

const POLL = 2_000; // milliseconds
const REST = 20; // times as long as an update took, so that a slow one does not burden the proxy
const TYPING = 200; // milliseconds
const VIEWS = { overview, runs, run }; // each has a route of the same name
const TABS = { overview: "Overview", runs: "Runs" };
const [main, tabs, status, pause] = ["main", "header nav", "#status", "#pause"].map((selector) =>
  document.querySelector(selector),
);

let paused = false;
let timer;
let page;

/** Sorting, searching and choosing a period stay on the same page, so that the focus stays too. */
function navigate() {
  const query = asked();
  const view = query.run ? "run" : query.view === "runs" ? "runs" : "overview";
  if (view !== "run" && page?.view === view) {
    page = { ...page, query };
    const search = main.querySelector("#search");
    if (search && search.value !== (query.q ?? "")) search.value = query.q ?? "";
  } else {
    if (page) main.focus({ preventScroll: true });
    page = { view, query, data: null, diffs: new Map() };
    arrive();
    main.replaceChildren(h("p.quiet", "Loading…"));
    document.title = `${query.run || TABS[view]} · Leadrope`;
  }
  const tab = ([name, label]) => {
    const href = link({ view: name, ...scopeOf(query) });
    return h("a", { href, "aria-current": name === view && "page" }, label);
  };
  patch(tabs, Object.entries(TABS).map(tab));
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const [own, started] = [page, performance.now()];
  const data = await get(own.view, withPeriod(own.query));
  if (own !== page) return;
  const outage = data instanceof Error && !(data.status < 500);
  // Through an outage, what was last known stays on the page, unless it answered another question.
  if (!outage || page.answered !== page.query) page.data = data;
  page.answered = page.query;
  report(outage ? "Offline" : data.status === 401 ? "Locked" : "Live", outage ? data.message : "");
  const rest = outage ? 0 : REST * (performance.now() - started);
  clearTimeout(timer);
  if (data.status !== 401) timer = setTimeout(poll, Math.max(POLL, rest));
  render();
  const wantsProof = page.view === "overview" && data.modes?.holdout;
  if (wantsProof && (await renewProof(page.query)) && page.data) render();
}

function poll() {
  if (!paused && !document.hidden) refresh();
}

function report(state, detail = "") {
  status.dataset.state = paused ? "Paused" : state;
  patch(status, [new Text(paused ? "Paused" : detail ? `${state}: ${detail}` : state)]);
}

function render() {
  const focused = document.activeElement;
  patch(main, content().filter(Boolean));
  // An element loses the focus when it is moved or removed.
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : main).focus({ preventScroll: true });
  }
  // A control keeps what its user chose, whatever its attributes say, even after going back.
  for (const control of main.querySelectorAll("[data-value]")) {
    const isTyping = control === focused && control.type === "date";
    if (!isTyping && control.value !== control.dataset.value) control.value = control.dataset.value;
  }
  restore(main);
  const token = main.querySelector("#token");
  token?.focus();
  token?.select();
}

function content() {
  const { view, data, query } = page;
  if (data.status === 401) return [login()];
  if (data instanceof Error) {
    // The controls stay, so that a period that makes no sense can be mended.
    const scope = view !== "run" && h("div.title.scoped", h("h1", TABS[view]), controls(query, []));
    return [scope, failure(data)];
  }
  return [withoutText(data), ...VIEWS[view](data, page)];
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const { token } = event.target.elements;
  if (token) keepToken(token.value);
  refresh();
});

main.addEventListener("input", ({ target }) => {
  if (target.id !== "search") return;
  page = { ...page, query: { ...page.query, q: target.value, page: 1 } };
  rename(page.query);
  clearTimeout(timer);
  timer = setTimeout(navigate, TYPING);
});

main.addEventListener("change", ({ target }) => {
  const isHalfTyped = target.type === "date" && !target.value;
  if (target.closest(".scope") && !isHalfTyped) location.hash = link(changed(page.query, target));
});

main.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-call]");
  if (!button) return;
  page.query.step = button.dataset.call;
  rename(page.query);
  render();
  if (button.matches(".call")) main.querySelector(".step h3").scrollIntoView({ block: "nearest" });
  else if (!button.closest(".step")) main.querySelector(".step").focus();
});

// A new page is read from its top, where the same link is.
main.addEventListener("click", ({ target }) => {
  const { turn } = target.dataset;
  if (turn && !target.ariaDisabled) main.querySelector(`[data-turn="${turn}"]`).focus();
});

main.addEventListener("keydown", (event) => {
  const plain = !(event.altKey || event.ctrlKey || event.metaKey);
  const next = plain && event.target.matches(".call") && neighbour(event.target, event.key);
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
});

async function loadDiff({ target }) {
  const { diffs } = page;
  const key = target.dataset.diff;
  if (!key || !page.data.is_admin || !target.open || diffs.get(key)?.before !== undefined) return;
  const texts = await get("diff", { key });
  diffs.set(key, texts instanceof Error ? texts : compared(texts));
  if (diffs === page.diffs) render();
}
main.addEventListener("toggle", loadDiff, { capture: true }); // it does not bubble

pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  report("Live");
  poll();
});

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", poll);
navigate();
