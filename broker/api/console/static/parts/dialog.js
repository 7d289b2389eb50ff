// A modal dialog.

import { h } from "../dom.js";

/** `build(close)` gives the content. The promise gives what `close` was called with, if anything. */
export function openDialog(title, build) {
  return new Promise((resolve) => {
    const close = (result) => {
      resolve(result);
      dialog.close();
    };
    const heading = h(
      ".row.spread",
      h("h2", title),
      h("button.small", { onclick: () => close() }, "Close"),
    );
    const dialog = h("dialog", { "aria-label": title }, h(".stack", heading, build(close)));
    dialog.addEventListener("close", () => {
      resolve();
      dialog.remove();
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** Whether the user really means it. */
export function confirmed(title, consequence, verb) {
  return openDialog(title, (close) => [
    h("p", consequence),
    h(".row", h("button.primary", { onclick: () => close(true) }, verb)),
  ]);
}
