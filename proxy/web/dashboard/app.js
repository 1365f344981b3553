// Keep the page that the address names up to date, and answer the reader's input.

import { get, hasToken, keepToken } from "./api.js";
import { h, patch } from "./dom.js";
import { overview } from "./overview.js";
import { run } from "./run.js";
import { neighbour } from "./timeline.js";

const POLL = 2_000; // milliseconds
const [main, status, pause] = ["main", "#status", "#pause"].map((s) => document.querySelector(s));

let paused = false;
let timer;
let page = visit();

/** The state of one visit to an address. A reply that arrives after it has ended is dropped. */
function visit() {
  const query = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  document.title = query.run ? `${query.run} · Leadrope` : "Leadrope";
  return { query, data: null, selected: null, diffs: new Map() };
}

async function refresh() {
  const asked = page;
  const data = await get(asked.query.run ? "run" : "overview", asked.query);
  if (asked !== page) return;
  const outage = data instanceof Error && !(data.status < 500);
  // Through an outage, what was last known stays on the page.
  if (!outage || !page.data) page.data = data;
  report(outage ? "Offline" : data.status === 401 ? "Locked" : "Live", outage ? data.message : "");
  clearTimeout(timer);
  if (data.status !== 401) timer = setTimeout(poll, POLL);
  render();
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
  // An element loses the focus when it is moved.
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
  main.querySelector("#token")?.select();
}

function content() {
  const { query, data } = page;
  if (data.status === 401) return [login()];
  if (data instanceof Error) {
    const back = h("a", { href: "#" }, "Go to the overview");
    return [h("section.card.notice", h("h1", "Nothing to show"), h("p", data.message), back)];
  }
  return query.run ? run(query.run, data, page) : overview(data);
}

function login() {
  return h(
    "form.card.notice",
    h("h1", "This dashboard is locked"),
    h("label", { for: "token" }, "Admin token"),
    h("input", { id: "token", type: "password", required: "", autocomplete: "current-password" }),
    h("p.quiet", "The value of LEADROPE_ADMIN_TOKEN. It is kept until this tab is closed."),
    hasToken() && h("p.bad", { role: "alert" }, "That token was not accepted."),
    h("button", "Unlock"),
  );
}

main.addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(event.target.elements.token.value);
  refresh();
});

main.addEventListener("click", ({ target }) => {
  const call = target.closest(".call");
  if (!call) return;
  page.selected = call.dataset.key;
  render();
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
  const asked = page;
  const key = target.dataset.diff;
  if (!key || !target.open) return;
  asked.diffs.set(key, await get("diff", { key }));
  if (asked === page) render();
}
main.addEventListener("toggle", loadDiff, { capture: true }); // it does not bubble

pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  report("Live");
  poll();
});

addEventListener("hashchange", () => {
  page = visit();
  main.replaceChildren();
  main.focus({ preventScroll: true });
  refresh();
});
document.addEventListener("visibilitychange", poll);
refresh();
