// A titled box that loads its own content, and says what to do when it has none.

import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { signIn } from "../session.js";

export const loading = () => h("p.state", "Loading…");
export const empty = (headline, ...advice) => h(".state", h("strong", headline), h("p", advice));

export function failure(error, retry) {
  if (!("status" in error)) console.error(error);
  const [headline, words, act] =
    error.status === 401
      ? ["This broker needs a token.", "Sign in", async () => (await signIn()) && retry()]
      : [sentence(error.message), "Try again", retry];
  return h(
    ".state",
    { role: "alert" },
    h("strong", headline),
    h("button", { onclick: act }, words),
  );
}

export const box = (title, content, tools) =>
  h("section.panel", { "aria-label": title }, h(".row.spread", h("h2", title), tools), content);

/**
 * `load` gives the content, or null to hide the panel. The element's `refresh()` loads it again,
 * keeping the old content up meanwhile, and the focus on the control with the same `data-key`.
 */
export function panel(title, load, { tools, hidden = false } = {}) {
  const body = h(".stack.tight", loading());
  const section = box(title, body, tools);
  let latest = 0;
  section.hidden = hidden;
  section.refresh = async () => {
    const mine = ++latest;
    section.ariaBusy = "true";
    let content;
    try {
      content = await load();
    } catch (error) {
      content = failure(error, section.refresh);
    }
    if (mine !== latest) return;
    const focused = body.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(body, content);
    section.hidden = content === null;
    section.ariaBusy = "false";
    if (focused) body.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  };
  section.refresh();
  return section;
}
