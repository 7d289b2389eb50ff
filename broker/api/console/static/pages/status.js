// Status: each source, the lag, the rate and the rejects.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, count, fixed, plural, sentence, words } from "../format.js";
import { every } from "../live.js";
import { empty, panel } from "../parts/panel.js";
import { table } from "../parts/table.js";

const REFRESH_S = 5;
const REJECTS = 10;

const tile = (title, value, note) =>
  h(".panel", h("small", title), h("span.headline", value), h("small", note));

function summary(status) {
  const { totals, rates_per_second: rates, lag_batches: lag, latency_s: latency } = status;
  const waiting = Object.entries(lag);
  const missing = status.missing_catalog_kinds;
  return [
    status.ok && h("p.good", "All is well."),
    status.problems.map((problem) => h("p.problem", sentence(problem))),
    h(
      ".tiles",
      Object.entries(totals).map(([name, total]) =>
        tile(sentence(words(name)), count(total), `${fixed(rates[name], 1)} a second`),
      ),
      tile(
        "Batches waiting",
        count(waiting.reduce((sum, [, batches]) => sum + batches, 0)),
        waiting.map(([stage, batches]) => `${stage} ${count(batches)}`).join(", "),
      ),
      tile("Latency", latency == null ? "–" : `${fixed(latency, 2)} s`, "intake to posterior"),
    ),
    status.notes.map((note) => h("p", sentence(note))),
    missing.length > 0 &&
      h(
        "p.muted",
        `No catalogue of these kinds: ${missing.join(", ")}. For a sensible set, run `,
        h("code", "tocsin catalog fetch starter"),
      ),
  ];
}

const HEALTH = [
  ["Name", ({ name }) => name],
  [
    "State",
    ({ ok }) => h(ok ? "span.chip.good" : "span.chip.bad", h("span.dot"), ok ? "Well" : "Down"),
  ],
  ["Says", ({ message }) => message, "wrap"],
  ["Heard", ({ updated_at }) => ago(updated_at), "roomy"],
];

const NONE = {
  sources: () =>
    empty(
      "No live source is set up.",
      h("code", "tocsin init"),
      " writes a settings file with examples.",
    ),
  workers: () => empty("No worker has run.", h("code", "tocsin serve"), " starts them all."),
  outlets: () => null,
};

async function rejects() {
  const reply = await get("rejected", { limit: REJECTS });
  const rows = reply.data ?? reply;
  if (!rows.length)
    return empty("Nothing was rejected.", "A packet that cannot be read is kept, and listed here.");
  const columns = [
    ["When", ({ received_at }) => ago(received_at)],
    ["Why", ({ reason, origin }) => [h("p", sentence(reason)), h("small", origin)], "wrap"],
    ["Size", ({ size_bytes }) => plural(size_bytes, "byte"), "number.roomy"],
  ];
  return [
    table(columns, rows),
    h("small", "Their bytes are kept. To try them again: ", h("code", "tocsin rejected retry")),
  ];
}

export function statusPage({ signal }) {
  let asked = null;
  // The panels load together, so they share one reply.
  const status = () => (asked ??= get("status").finally(() => (asked = null)));
  const members = (part) => async () => {
    const rows = (await status())[part];
    return rows.length ? table(HEALTH, rows) : NONE[part]();
  };
  const panels = [
    panel("Pipeline", async () => summary(await status())),
    panel("Sources", members("sources")),
    panel("Workers", members("workers")),
    panel("Outlets", members("outlets"), { hidden: true }),
    panel("Rejected packets", rejects),
  ];
  every(REFRESH_S, signal, () => panels.forEach((each) => each.refresh()));
  const [pipeline, sources, workers, ...rest] = panels;
  return [
    h(".row.spread", h("h1", "Status"), h("a", { href: "docs" }, "API documentation")),
    pipeline,
    h(".columns.even", sources, workers),
    rest,
  ];
}
