// Tell a run's agents apart, whether or not they have names of their own.

const MOST_CONVERSATIONS = 16;
const MOST_PERSONAS = 5; // that take turns in one conversation
const MADE_UP = /^agent-[0-9a-f]{4}$/; // a name that Leadrope gave, after the instructions

const pair = (agent, thread) => JSON.stringify([agent, thread]);

/** For each call, the name of its conversation's lane: its agent's. Namesakes are numbered. */
export function lanes(calls) {
  const conversations = Map.groupBy(calls, ({ agent, thread }) => pair(agent, thread));
  const unnamed = [...conversations.values()].filter(([{ agent }]) => MADE_UP.test(agent));
  const personas = Map.groupBy(unnamed, ([{ thread }]) => thread);
  const keys = calls.map(({ agent, thread }) => {
    // Instructions with a clock in them give one agent a new name in every call.
    if (personas.get(thread)?.length > MOST_PERSONAS) return pair("agent", thread);
    // Some frameworks start a conversation for every call.
    const single = conversations.get(pair(agent, thread)).length === 1;
    return pair(agent, single && conversations.size > MOST_CONVERSATIONS ? "" : thread);
  });
  const namesakes = Map.groupBy(new Set(keys), (key) => JSON.parse(key)[0]);
  const names = new Map();
  for (const [agent, own] of namesakes) {
    own.forEach((key, index) => names.set(key, own.length > 1 ? `${agent} #${index + 1}` : agent));
  }
  return keys.map((key) => names.get(key));
}
