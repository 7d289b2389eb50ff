// Forms and their fields.

import { h } from "../dom.js";
import { sentence } from "../format.js";

const labelled = (label, control, wide) =>
  h("label.field", { class: wide && "wide" }, h("span", label), control);

export function field(label, { wide, ...attributes }) {
  const step = attributes.type === "number" && "any";
  return labelled(label, h("input", { autocomplete: "off", step, ...attributes }), wide);
}

/** `options` are [value, words]. A value that is not among them is added, so that it is kept. */
export function menu(label, { value, wide, ...attributes }, options) {
  const known = !value || options.some(([id]) => id === value);
  const items = [...options, ...(known ? [] : [[value, value]])].map(([id, words]) =>
    h("option", { value: id, selected: id === value }, words),
  );
  return labelled(label, h("select", { "aria-label": label, ...attributes }, items), wide);
}

/** The keys of an object, as a menu's options. */
export const named = (known) => Object.keys(known).map((name) => [name, name]);

export const checkbox = (words, attributes) =>
  h("label.check", h("input", { type: "checkbox", ...attributes }), words);

/** What is filled in. Numbers are numbers, and boxes with one name are joined by commas. */
export function valuesOf(element) {
  const values = {};
  for (const [name, entry] of new FormData(element)) {
    const value = typeof entry === "string" ? entry.trim() : entry;
    if (value === "") continue;
    if (element.elements.namedItem(name).type === "number") values[name] = Number(value);
    else values[name] = name in values ? `${values[name]},${value}` : value;
  }
  return values;
}

/** A form that shows why `onsubmit` failed. With `inline`, its button is in line with the fields. */
export function form({ submit, onsubmit, inline = false }, ...content) {
  const problem = h("p.problem", { role: "alert" });
  const button = submit && h("button.primary", submit);
  const body = inline ? h(".fields", content, button) : [content, button && h(".row", button)];
  const element = h("form.stack.tight", body, problem);
  let busy = false;
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    problem.textContent = "";
    if (button) button.ariaBusy = "true";
    try {
      await onsubmit(valuesOf(element));
    } catch (error) {
      problem.textContent = sentence(error.message);
    }
    busy = false;
    if (button) button.ariaBusy = "false";
  });
  return element;
}
