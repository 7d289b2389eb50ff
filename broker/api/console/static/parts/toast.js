// Brief word of how an action went.

import { h } from "../dom.js";
import { sentence } from "../format.js";

const SHOWN_MS = 7000;

export function toast(text, tone = "good") {
  const note = h("p", { class: tone, onclick: () => note.remove() }, sentence(text));
  document.querySelector("#toasts").append(note);
  setTimeout(() => note.remove(), SHOWN_MS);
}

/** Run an action, and show why if it fails. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message, "bad");
  }
}

/** A button that runs its action once at a time. It is not disabled, which would drop the focus. */
export function actionButton(words, action, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, words);
  button.addEventListener("click", async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await attempt(action);
    button.ariaBusy = "false";
  });
  return button;
}
