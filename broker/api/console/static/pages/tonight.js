// Tonight: what to point at, why, and when.

import { download, get } from "../api.js";
import { h } from "../dom.js";
import { clock, fixed, percent } from "../format.js";
import { every } from "../live.js";
import { airmassChart, RANK_COLOURS } from "../parts/airmass.js";
import { claim, claimItem, entryItem, instrument, reportButton } from "../parts/entries.js";
import { form, menu, named } from "../parts/form.js";
import { empty, panel } from "../parts/panel.js";
import { facts, objectLink, table } from "../parts/table.js";
import { actionButton } from "../parts/toast.js";
import { objectAddress, remember } from "../route.js";

const REFRESH_S = 30;
const LISTED = 15;
const MOST = 1000;
const NIGHTS = [
  ["", "Tonight"],
  ["all", "Any night"],
];

const VISITS = [
  ["UTC", ({ start, end }) => `${clock(start)}–${clock(end)}`],
  ["Object", ({ object_id }) => objectLink(object_id)],
  ["Take", (visit) => `${instrument(visit)}, ${visit.exposure_s} s`],
  ["Airmass", ({ airmass }) => fixed(airmass), "number.roomy"],
];

function nightPlan(plan) {
  const visits = table(VISITS, plan.data);
  visits.classList.add("long");
  return [
    facts([
      ["Evening of", plan.night],
      ["Dark (UTC)", plan.dark_start && `${clock(plan.dark_start)}–${clock(plan.dark_end)}`],
      ["Moon", percent(plan.moon_illumination)],
      ["Booked", `${Math.round(plan.used_min)} of ${Math.round(plan.budget_min)} min`],
    ]),
    plan.data.length
      ? visits
      : empty("Nothing to schedule.", plan.message ?? "Try another asset or programme."),
  ];
}

function nothing(message, { nights }) {
  const advice = nights
    ? "Try another asset or programme, or load alerts with "
    : "Try later nights, another asset or programme, or load alerts with ";
  return empty(message ?? "Nothing to observe.", advice, h("code", "tocsin ingest PATH"));
}

export async function tonightPage({ params, signal }) {
  const { assets, programmes } = await get("followup/settings");
  let state = { asset: Object.keys(assets)[0], programme: "default", ...params };
  let limit = LISTED;
  let asked;

  const wanted = () => ({ asset: state.asset, programme: state.programme, tonight: !state.nights });
  const planned = () => ({ asset: state.asset, programme: state.programme });

  /** The claims on this asset and its queue, each with its mark in the list and on the chart. */
  async function ask() {
    const [queue, claims] = await Promise.all([
      get("followup", { ...wanted(), limit }),
      get("followup/claims", { active: true }),
    ]);
    const held = claims.data.filter(({ entry }) => entry.asset === state.asset);
    const marks = [
      ...held.map((claim) => ({ claim, entry: claim.entry, label: "✓" })),
      ...queue.data.map((entry, i) => ({ entry, label: String(i + 1) })),
    ].map((mark) => ({ ...mark, linked: state }));
    const charted = marks
      .filter(({ entry }) => entry.night === marks[0].entry.night)
      .slice(0, RANK_COLOURS.length);
    charted.forEach((mark, i) => (mark.colour = RANK_COLOURS[i]));
    return { message: queue.message, marks, charted };
  }

  function refresh() {
    asked = ask();
    for (const each of panels) each.refresh();
  }

  function queueItem(mark) {
    const { object_id } = mark.entry;
    const attributes = {
      class: "accented",
      "aria-label": `Claim ${object_id}`,
      "data-key": `claim ${object_id}`,
    };
    const button = actionButton(
      "Claim",
      () => claim({ object_id, ...wanted() }, refresh),
      attributes,
    );
    return entryItem(mark.entry, mark, button, reportButton(mark.entry, refresh));
  }

  function more() {
    limit = Math.min(2 * limit, MOST);
    refresh();
  }

  /** A panel's "Try again" must ask again, so a failed reply is not kept. */
  const answer = () => (asked ??= ask()).catch((error) => ((asked = null), Promise.reject(error)));

  async function claimed() {
    const held = (await answer().catch(() => null))?.marks.filter(({ claim }) => claim);
    return held?.length
      ? h(
          "ul",
          held.map((mark) => claimItem(mark.claim, mark, refresh)),
        )
      : null;
  }

  async function queue() {
    const { message, marks } = await answer();
    const free = marks.filter(({ claim }) => !claim);
    if (!free.length) return nothing(message, state);
    const rest =
      free.length === limit &&
      limit < MOST &&
      h(".row", actionButton("Show more", more, { "data-key": "more" }));
    return [message && h("small.notice", message), h("ol", free.map(queueItem)), rest];
  }

  async function airmass() {
    const charted = (await answer().catch(() => null))?.charted;
    if (!charted?.length) return null;
    const onpick = (id) => (location.hash = objectAddress(id, state));
    return [
      airmassChart(charted, assets[charted[0].entry.asset], onpick),
      h(
        "small",
        `The night of ${charted[0].entry.night}. A line is solid through its window, and twilight is shaded.`,
      ),
    ];
  }

  const saver = (words, path, query, name) =>
    actionButton(words, () => download(path, query(), `${state.asset}-${name}`), {
      class: "small",
    });
  const planTools = ["csv", "json"].map((format) =>
    saver(
      format.toUpperCase(),
      "followup/plan",
      () => ({ ...planned(), format }),
      `plan.${format}`,
    ),
  );
  const panels = [
    panel("Claimed", claimed, { hidden: true }),
    panel("Queue", queue, {
      tools: saver(
        "Export CSV",
        "followup",
        () => ({ ...wanted(), limit: MOST, format: "csv" }),
        "queue.csv",
      ),
    }),
    panel("Airmass", airmass),
    panel("Night plan", async () => nightPlan(await get("followup/plan", planned())), {
      tools: h(".row", planTools),
    }),
  ];
  // Entries must not change places under a pointer that is about to claim one.
  every(REFRESH_S, signal, () => document.querySelector("dialog, .entry:hover") || refresh());

  function onsubmit(values) {
    remember((state = values));
    limit = LISTED;
    refresh();
  }
  const controls = form(
    { onsubmit, inline: true },
    menu("Asset", { name: "asset", value: state.asset }, named(assets)),
    menu("Programme", { name: "programme", value: state.programme }, named(programmes)),
    menu("Nights", { name: "nights", value: state.nights }, NIGHTS),
  );
  controls.classList.add("controls");
  controls.addEventListener("change", () => controls.requestSubmit());

  return [
    h(".row.spread", h("h1", "Tonight"), controls),
    h(".columns", h(".stack", panels.slice(0, 2)), h(".stack.sticky", panels.slice(2))),
  ];
}
