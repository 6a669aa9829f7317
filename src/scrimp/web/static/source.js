// Where answers come from: the server, asked again when the ledger changes, or the saved file.

export const saved = JSON.parse(document.getElementById("saved").textContent);
/** The last reading of the logs, and what has gone wrong since. */
export const live = { revision: null, folders: [], unread_files: 0, problem: null };

const POLL_MS = 2000;
const LONGEST_REST_MS = 60_000;
const REST_FACTOR = 10; // An answer that took a second is asked for at most every ten.
const REMEMBERED = 60;
const asked = new Map();
let changed = () => {};

/** `{data, error}`, with neither until the answer arrives. */
export function answer(name, query) {
  if (!saved) return asked.get(address(name, query)) ?? {};
  return { data: (query.session === undefined ? saved : savedConversation(query))?.answers[name] };
}

export function savedConversation({ agent, session }) {
  return saved.conversations.find((each) => each.agent === agent && each.session === session);
}

/** Fetches those of these questions that are missing or stale, and abandons all others. */
export function want(questions) {
  if (saved) return;
  const addresses = questions.map((question) => address(...question));
  for (const [url, entry] of asked) {
    if (addresses.includes(url)) continue;
    entry.loading?.abort();
    if (asked.size > REMEMBERED) asked.delete(url);
  }
  for (const url of addresses) {
    if (!asked.has(url)) asked.set(url, { due: 0 });
    const entry = asked.get(url);
    const stale = entry.revision !== live.revision && performance.now() >= entry.due;
    if (stale && !entry.loading) load(url, entry);
  }
}

export function onChange(listener) {
  changed = listener;
}

let watching = false;

/** Has the logs read, again and again, while the page is in view. */
export async function watch() {
  if (saved || watching) return;
  watching = true;
  for (;;) {
    const began = performance.now();
    const first = live.revision === null;
    if (first || !document.hidden) {
      try {
        Object.assign(live, await get(address("refresh")), { problem: null });
      } catch (error) {
        live.problem = error.message;
      }
      changed();
    }
    const rest = first ? 0 : Math.min(restAfter(began), 5 * POLL_MS);
    await new Promise((wake) => setTimeout(wake, Math.max(POLL_MS, rest)));
  }
}

async function load(url, entry) {
  const [began, revision] = [performance.now(), live.revision];
  entry.loading = new AbortController();
  try {
    const data = await get(url, entry.loading.signal);
    // The first answer also waited for a worker to start, or for history to be analysed.
    const due = entry.data ? performance.now() + restAfter(began) : 0;
    Object.assign(entry, { data, error: null, revision, due });
  } catch (error) {
    const due = performance.now() + POLL_MS;
    if (error.name !== "AbortError") Object.assign(entry, { error: error.message, revision: "", due });
  }
  entry.loading = null;
  changed();
}

async function get(url, signal) {
  const response = await fetch(url, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("scrimp has stopped. Run `scrimp dashboard` again.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message ?? body.error);
  return body;
}

const address = (name, query) => `dashboard/api/${name}?${new URLSearchParams(query)}`;
const restAfter = (began) => Math.min((performance.now() - began) * REST_FACTOR, LONGEST_REST_MS);
