// The broker's event stream. It is read with fetch, since EventSource cannot send a header.

import { request } from "./api.js";

const RETRY_MS = 2000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const shown = () =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

async function* blocks(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (unfinished + chunk.value).split("\n\n");
    unfinished = whole.pop();
    for (const block of whole) {
      const fields = block.split("\n").map((line) => line.match(/^(\w*): ?(.*)$/s)?.slice(1) ?? []);
      yield Object.fromEntries(fields);
    }
  }
}

/**
 * Hand over each message that passes a filter, without gaps, until the signal fires.
 * A hidden tab lets go of its connection, because a browser allows a server only six.
 */
export async function listen(query, signal, onmessage, onstate = () => {}) {
  let after = null;
  while (!signal.aborted) {
    if (document.hidden) await shown();
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const options = {
        query: { ...query, after },
        signal: AbortSignal.any([signal, hidden.signal]),
      };
      for await (const { id, data } of blocks(await request("GET", "stream", options))) {
        after = id ?? after;
        onstate("live");
        if (data) onmessage(JSON.parse(data));
      }
    } catch (error) {
      if (error.status === 410) after = null;
      else if (error.status >= 400 && error.status < 429) return onstate("stopped");
    } finally {
      hidden.abort();
    }
    if (!signal.aborted) onstate("reconnecting");
    await pause(RETRY_MS);
  }
}

/** Run a task every so often while the tab is in view, until the signal fires. */
export function every(seconds, signal, task) {
  const timer = setInterval(() => {
    if (signal.aborted) clearInterval(timer);
    else if (!document.hidden) task();
  }, seconds * 1000);
}
