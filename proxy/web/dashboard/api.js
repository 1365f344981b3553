// Ask the proxy for data, with the admin token if one was given in this tab.

const TOKEN = "leadrope-admin-token";
const PATIENCE = 30_000; // milliseconds; the first reading of a full store is slow

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

export function keepToken(token) {
  // A header holds bytes, and the proxy reads them as UTF-8.
  sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(token.trim())));
}

/** The reply's JSON, or else an `Error`, which has a `status` if the proxy refused. */
export async function get(route, query = {}) {
  try {
    const reply = await fetch(`api/${route}?${new URLSearchParams(query)}`, {
      headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {},
      signal: AbortSignal.timeout(PATIENCE),
    });
    const body = await reply.json();
    return reply.ok ? body : Object.assign(new Error(body.error.message), { status: reply.status });
  } catch {
    return new Error("Leadrope is not answering.");
  }
}
