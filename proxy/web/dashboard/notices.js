// What stands in the place of a page that has nothing to show.

import { hasToken } from "./api.js";
import { h } from "./dom.js";

export function login() {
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

export function failure({ message }) {
  const back = h("a", { href: "#" }, "Go to the overview");
  return h("section.card.notice", h("h1", "Nothing to show"), h("p", message), back);
}

export function welcome() {
  const base = new URL("..", location.href).href.replace(/\/$/, "");
  return h(
    "section.card.notice",
    h("h1", "No traffic yet"),
    h("p", "Point your agent at Leadrope and run it. Its calls will appear here."),
    h("pre.command", `export OPENAI_BASE_URL=${base}/v1`),
    h("p.quiet", "Or, for Anthropic's and Ollama's clients:"),
    h("pre.command", `export ANTHROPIC_BASE_URL=${base}\nexport OLLAMA_HOST=${base}`),
  );
}
