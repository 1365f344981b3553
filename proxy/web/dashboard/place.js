// The reader's place: what the address names, and where on that page they were.

import { keepToken } from "./api.js";

const SETTLED = 150; // milliseconds without scrolling
const FOLDS = "details.more, details.change";

history.scrollRestoration = "manual"; // the browser would scroll before the data has come
let wanted = null; // the place to go back to, until the page is whole or the reader moves
let timer;

export const link = (query) => `#${new URLSearchParams(query)}`;

/** What the address asks for. A token in it logs in, and leaves the address at once. */
export function asked() {
  const { token, ...query } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token !== undefined) {
    keepToken(token);
    rename(query);
  }
  return query;
}

/** Change the address, with no new entry in the history. */
export function rename(query) {
  history.replaceState(history.state, "", link(query));
}

export function arrive() {
  clearTimeout(timer);
  wanted = history.state ?? { top: 0, open: [] };
}

/** Call it after each rendering. A part that is still loading is marked `aria-busy`. */
export function restore(main) {
  if (!wanted) return;
  const folds = main.querySelectorAll(FOLDS);
  for (const index of wanted.open) folds[index]?.setAttribute("open", "");
  const followed = [...main.querySelectorAll("a")].find((a) => a.hash === wanted.followed);
  followed?.focus({ preventScroll: true });
  scrollTo(0, wanted.top);
  if (![...main.querySelectorAll("[aria-busy]")].some((node) => node.checkVisibility())) {
    wanted = null;
  }
}

function remember() {
  if (wanted) return;
  const folds = [...document.querySelectorAll(FOLDS)];
  const open = [...folds.keys()].filter((index) => folds[index].open);
  history.replaceState({ top: scrollY, open, followed: document.activeElement.hash }, "");
}

function rememberSoon() {
  clearTimeout(timer);
  timer = setTimeout(remember, SETTLED);
}

addEventListener("scroll", rememberSoon);
addEventListener("toggle", rememberSoon, { capture: true });
addEventListener("click", remember);
addEventListener("beforeunload", remember);
for (const move of ["wheel", "keydown", "pointerdown"]) {
  addEventListener(move, () => (wanted = null), { passive: true });
}
