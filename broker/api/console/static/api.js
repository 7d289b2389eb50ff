// Calls to the broker. The token travels in a header, and only to the server that sent this page.

import { h } from "./dom.js";
import { queryString } from "./route.js";

const TOKEN = "tocsin.token";

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (value) => (value ? localStorage.setItem(TOKEN, value) : localStorage.removeItem(TOKEN)),
};

export class ApiError extends Error {
  constructor(message, status = null, field = null) {
    super(message);
    Object.assign(this, { status, field });
  }
}

export const objectPath = (id, below = "") => `objects/${encodeURIComponent(id)}${below}`;
export const alertPath = (id, below = "") => `alerts/${encodeURIComponent(id)}${below}`;

/** A successful response. A file is sent as it is, and any other body as JSON. */
export async function request(method, path, { query, body, signal, bearer = token.get() } = {}) {
  const headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response;
  try {
    response = await fetch(`v1/${path}${queryString(query)}`, { method, headers, body, signal });
  } catch {
    throw new ApiError("The broker does not answer. Check that tocsin serve is still running.");
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const message = problem.message ?? `The server answered ${response.status}.`;
  throw new ApiError(message, response.status, problem.field);
}

export async function send(method, path, body, query) {
  const response = await request(method, path, { body, query });
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => send("GET", path, undefined, query);

/** Save a reply as a file. A plain link could not carry the token. */
export async function download(path, query, filename) {
  const address = URL.createObjectURL(await (await request("GET", path, { query })).blob());
  h("a", { href: address, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
