// Subscriptions: build a filter, see what it would have passed, and save it.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { count, plural, words } from "../format.js";
import { confirmed } from "../parts/dialog.js";
import { filterFields, toFilter, toParams } from "../parts/filter.js";
import { field, form, valuesOf } from "../parts/form.js";
import { briefTable } from "../parts/objects.js";
import { box, empty, panel } from "../parts/panel.js";
import { bar, table } from "../parts/table.js";
import { actionButton, toast } from "../parts/toast.js";
import { pageAddress, remember } from "../route.js";
import { signedIn } from "../session.js";

const EXAMPLES = 8;

const path = (name) => `subscriptions/${encodeURIComponent(name)}`;

async function trial(filter) {
  const { seen, passed, conditions, data } = await send("POST", "filters/try", filter, {
    examples: EXAMPLES,
  });
  if (!seen)
    return empty(
      "There are no alerts to try it on.",
      "You can save it all the same, and it will apply to those to come.",
    );
  const columns = [
    ["Condition, by itself", ([name]) => words(name)],
    ["", ([, alone]) => bar(alone / seen), "wrap"],
    ["Passes", ([, alone]) => count(alone), "number"],
  ];
  const each = Object.entries(conditions);
  return [
    h("p", h("span.headline", count(passed)), ` of the latest ${plural(seen, "alert")}`),
    each.length > 1 && table(columns, each),
    passed ? briefTable(data) : h("p.muted", "Loosen the condition that passes least."),
  ];
}

function savedItem({ name, description, filter, seen, passed, outlets }, changed) {
  async function remove() {
    if (!(await signedIn())) return;
    if (!(await confirmed(`Delete ${name}?`, "Its feed and outlets stop with it.", "Delete")))
      return;
    await send("DELETE", path(name));
    changed();
  }
  const conditions = Object.entries(filter).map(
    ([name, value]) => `${words(name)}: ${[value].flat().join(", ")}`,
  );
  return h(
    "li.stack.tight",
    h(
      ".row.spread",
      h("h3", name),
      h("small", `passed ${count(passed)} of ${count(seen)} since it was saved`),
    ),
    description && h("p", description),
    h("small", conditions.join(" · ") || "Every alert"),
    outlets.map(({ kind, destination, ok, message }) =>
      h(
        "p",
        { class: ok === false && "bad" },
        `${kind} to ${destination}`,
        ok === false && `: ${message}`,
      ),
    ),
    h("code.command", `tocsin subscribe --subscription ${name}`),
    h(
      ".row",
      h("a", { href: pageAddress("stream", { subscription: name }) }, "Watch"),
      h(
        "a",
        { href: pageAddress("subscriptions", { edit: name, description, ...toParams(filter) }) },
        "Edit",
      ),
      h("a", { href: `v1/${path(name)}/feed.atom` }, "Atom feed"),
      actionButton("Delete", remove, { class: "small", "aria-label": `Delete ${name}` }),
    ),
  );
}

export async function subscriptionsPage({ params }) {
  const { edit } = params;
  const names = async (kind) => (await get(kind)).data.map(({ name }) => name);
  const [watchlist, region] = await Promise.all([names("watchlists"), names("regions")]);

  const saved = panel("Saved", async () => {
    const { data } = await get("subscriptions");
    if (!data.length)
      return empty("No subscriptions yet.", "Build a filter, give it a name and save it.");
    return h(
      "ul.saved",
      data.map((each) => savedItem(each, saved.refresh)),
    );
  });

  async function save({ name, description = "", ...values }) {
    if (!(await signedIn())) return;
    const content = { description, filter: toFilter(values) };
    await (edit
      ? send("PUT", path(edit), content)
      : send("POST", "subscriptions", { name, ...content }));
    toast(`Saved ${name}.`);
    saved.refresh();
  }
  const naming = {
    pattern: "[A-Za-z0-9][A-Za-z0-9_\\-]*",
    maxlength: 64,
    title: "Letters, digits, - and _",
  };
  const editor = form(
    { submit: "Save", onsubmit: save },
    h("div", filterFields(params, { watchlist, region })),
    h(
      ".fields",
      field("Name", {
        name: "name",
        value: edit ?? params.name,
        readonly: Boolean(edit),
        required: true,
        ...naming,
      }),
      field("Description", { name: "description", value: params.description, wide: true }),
    ),
  );
  const preview = panel("It would have passed", () => trial(toFilter(valuesOf(editor))));
  editor.addEventListener("change", ({ target }) => {
    remember({ edit, ...valuesOf(editor) });
    if (Object.keys(toFilter({ [target.name]: "" })).length) preview.refresh();
  });

  const afresh = h("a", { href: pageAddress("subscriptions") }, "Start afresh");
  return [
    h("h1", "Subscriptions"),
    h(
      ".columns.even",
      box(edit ? `Filter of ${edit}` : "New filter", editor, afresh),
      h(".stack", preview, saved),
    ),
  ];
}
