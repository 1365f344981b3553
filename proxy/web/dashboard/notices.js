// What stands in the place of a page that has nothing to show, or of text that it lacks.

import { hasToken } from "./api.js";
import { h } from "./dom.js";
import { callout } from "./parts.js";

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

export function withoutText({ is_admin, can_log_in, keep_text }) {
  const notice = (title, ...words) => callout("plain", title, h("p", words));
  const hidden = "Tasks, replies, changed text and radio messages";
  if (!keep_text) {
    const setting = h("code", "keep_text");
    return notice("No text is kept", setting, " is off, so runs show their figures alone.");
  }
  if (is_admin) return null;
  const how = can_log_in
    ? ["To log in, run ", h("code", "leadrope dashboard"), " and open the address that it prints."]
    : ["Start Leadrope with ", h("code", "LEADROPE_ADMIN_TOKEN"), " set to have one."];
  const refused = hasToken() && "That token was not accepted. ";
  return notice("Figures only", refused, `${hidden} need the admin token. `, how);
}

export function welcome({ named_upstreams: names }) {
  const base = new URL("..", location.href).href.replace(/\/$/, "");
  const exports = (url) =>
    h(
      "pre.command",
      `export OPENAI_BASE_URL=${url}/v1\nexport ANTHROPIC_BASE_URL=${url}\nexport OLLAMA_HOST=${url}`,
    );
  return h(
    "section.card.notice",
    h("h1", "No traffic yet"),
    h(
      "p",
      "Set the variable that your agent's client reads, and run it. Its calls will appear here.",
    ),
    names.map((name) => [h("h2", `For ${name}`), exports(`${base}/to/${name}`)]),
    names.length > 0 && h("h2", "For the default upstream"),
    exports(base),
  );
}
