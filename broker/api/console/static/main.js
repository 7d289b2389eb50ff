// Start-up, the header, and drawing the page that the address names.

import { get } from "./api.js";
import { loadClasses } from "./classes.js";
import { fill, h } from "./dom.js";
import { objectPage } from "./pages/object.js";
import { statusPage } from "./pages/status.js";
import { streamPage } from "./pages/stream.js";
import { subscriptionsPage } from "./pages/subscriptions.js";
import { tonightPage } from "./pages/tonight.js";
import { empty, failure, loading } from "./parts/panel.js";
import { attempt } from "./parts/toast.js";
import { parsePosition } from "./position.js";
import { current, objectAddress, pageAddress } from "./route.js";
import { resume, signIn, signOut, user } from "./session.js";

/** Each takes { id, params, signal } and gives its content. The signal fires when it is left. */
const PAGES = new Map([
  ["tonight", tonightPage],
  ["object", objectPage],
  ["stream", streamPage],
  ["subscriptions", subscriptionsPage],
  ["status", statusPage],
]);
const THEME = "tocsin.theme";

const main = document.querySelector("main");
const find = document.querySelector("#find");
const theme = document.querySelector("#theme");
let visit = new AbortController();

/** A job that is done once, unless it fails. */
function once(job) {
  let done;
  return () => (done ??= job().catch((error) => ((done = null), Promise.reject(error))));
}

const knowClasses = once(loadClasses);
const markSimulated = once(async () => {
  document.querySelector("#simulated").hidden = !(await get("status")).simulated;
});

function announce(page, id) {
  document.title = `${id || page[0].toUpperCase() + page.slice(1)} · Tocsin`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === pageAddress(page) ? "page" : null;
  }
}

const lost = () => empty("There is no such page.", h("a", { href: "#/tonight" }, "Go to Tonight"));

async function draw() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  fill(main, loading());
  let content;
  try {
    const { page, id, params } = current();
    announce(page, id);
    const made = knowClasses().then(() => (PAGES.get(page) ?? lost)({ id, params, signal }));
    [content] = await Promise.all([made, markSimulated()]);
  } catch (error) {
    content = error instanceof URIError ? lost() : failure(error, draw);
  }
  if (!signal.aborted) fill(main, content);
}

/** Go to the one object that a text names, or to a list of those that it might mean. */
async function lookUp(text) {
  if (parsePosition(text)) return pageAddress("stream", { position: text });
  const { data } = await get("objects", { name: text, limit: 2 });
  return data.length > 1
    ? pageAddress("stream", { name: text })
    : objectAddress(data[0]?.id ?? text);
}

find.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => (location.hash = await lookUp(find.elements.text.value.trim())));
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  find.elements.text.focus();
  find.elements.text.select();
});

document.documentElement.dataset.theme = theme.value = localStorage.getItem(THEME) ?? "dark";
theme.addEventListener("change", () => {
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = theme.value));
  draw();
});

document.querySelector("#session").addEventListener("click", async () => {
  if (user()) signOut();
  else if (!(await signIn())) return;
  draw();
});

addEventListener("hashchange", async () => {
  if (location.hash.startsWith("#token=")) await resume();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  draw();
});

await resume();
draw();
