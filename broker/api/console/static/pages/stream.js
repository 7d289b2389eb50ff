// Stream: a search, which live alerts then join at the top, and a map of both.

import { download, get, send } from "../api.js";
import { classOptions } from "../classes.js";
import { fill, h } from "../dom.js";
import { plural, sentence } from "../format.js";
import { every, listen } from "../live.js";
import { field, form, menu } from "../parts/form.js";
import { fullTable } from "../parts/objects.js";
import { box, empty, panel } from "../parts/panel.js";
import { skyMap } from "../parts/skymap.js";
import { actionButton } from "../parts/toast.js";
import { parsePosition } from "../position.js";
import { pageAddress, remember } from "../route.js";

const FETCHED = 500;
const LISTED = 50;
const RADIUS_ARCSEC = 10;
const TRIGGERS = "triggers";
const FORMATS = [
  ["CSV", "csv", "csv"],
  ["VOTable", "votable", "vot"],
  ["Parquet", "parquet", "parquet"],
];

/** The conditions that a search and the stream both understand. */
function conditions({ position, radius, class: chosen, min_probability }) {
  const cone = position && parsePosition(position);
  if (position && !cone) {
    const message = "write the position in degrees, as 187.278 2.052, or as 12:29:06.7 +02:03:09";
    throw Object.assign(new Error(message), { status: 422 });
  }
  const kind =
    chosen === TRIGGERS ? { kind: "trigger" } : chosen && { class: chosen, min_probability };
  return { ...(cone && { ...cone, radius_arcsec: radius ?? RADIUS_ARCSEC }), ...kind };
}

function searchForm(params, onsubmit) {
  const options = [["", "Any"], ...classOptions(), [TRIGGERS, "Bursts and other triggers"]];
  const number = (label, name, more) =>
    field(label, { name, value: params[name], type: "number", min: 0, ...more });
  return form(
    { submit: "Search", onsubmit, inline: true },
    field("Name starts with", { name: "name", value: params.name, autocapitalize: "none" }),
    menu("Class", { name: "class", value: params.class }, options),
    field("Position", {
      name: "position",
      value: params.position,
      placeholder: "12:29:06.7 +02:03:09",
      wide: true,
    }),
    number("Radius (″)", "radius", { placeholder: RADIUS_ARCSEC }),
    number("Probability over", "min_probability", { max: 1, placeholder: 0.5 }),
  );
}

async function firstPage(params) {
  if (!params.subscription)
    return get("objects", { ...conditions(params), name: params.name, limit: FETCHED });
  const { filter } = await get(`subscriptions/${encodeURIComponent(params.subscription)}`);
  return send("POST", "filters/try", filter, { examples: LISTED });
}

function nothing(params) {
  if (Object.keys(params).length)
    return empty("Nothing matches yet.", "Widen the search, or wait: new matches appear here.");
  return empty(
    "No alerts yet.",
    "They appear here as they arrive. To load files, run ",
    h("code", "tocsin ingest PATH"),
  );
}

/** Objects with each id once, the earlier mention winning. */
const distinct = (objects) =>
  [...Map.groupBy(objects, ({ id }) => id).values()].map(([first]) => first);

/** The list of one search, kept up to date until the signal fires. */
async function results(params, { map, state, paused }, signal) {
  let arrived = [];
  const onmessage = (message) => {
    if (message.id.startsWith(params.name ?? "")) arrived = [message, ...arrived.slice(0, FETCHED)];
  };
  const onstate = (now) =>
    fill(state, h("span.dot", { class: now === "live" ? "good" : "bad" }), sentence(now));
  listen(
    params.subscription ? { subscription: params.subscription } : conditions(params),
    signal,
    onmessage,
    onstate,
  );

  let { data, next_cursor: cursor } = await firstPage(params);
  let objects = distinct(data);
  let listed = LISTED;
  const list = h(".stack.tight");

  async function more() {
    listed += LISTED;
    if (listed > objects.length && cursor) {
      const query = { ...conditions(params), name: params.name, limit: FETCHED, cursor };
      ({ data, next_cursor: cursor } = await get("objects", query));
      objects = distinct([...objects, ...data]);
    }
    draw();
    list.querySelectorAll("a")[listed - LISTED]?.focus();
  }

  function draw(fresh = new Set()) {
    if (signal.aborted) return;
    map.show(objects);
    if (!objects.length) return void fill(list, nothing(params));
    const shown = objects.slice(0, listed);
    const rest = (cursor || objects.length > listed) && actionButton("Show more", more);
    const tally = `${shown.length} of ${cursor ? "over " : ""}${plural(objects.length, "object")}`;
    fill(
      list,
      fullTable(shown, (row) => fresh.has(row) && "fresh"),
      h(".row.spread", h("small", tally), rest),
    );
  }

  every(1, signal, () => {
    // Rows must not move under a pointer that is about to click, or lose the keyboard's place.
    if (!arrived.length || paused() || list.querySelector("a:hover, :focus-visible")) return;
    objects = distinct([...arrived, ...objects]);
    // The cursor follows the oldest row, so it is of no use once that has been dropped.
    if (objects.length > listed + 2 * FETCHED)
      [objects, cursor] = [objects.slice(0, listed + FETCHED), null];
    draw(new Set(arrived));
    arrived = [];
  });
  draw();
  return list;
}

export function streamPage({ params, signal }) {
  const map = skyMap();
  const state = h("span.chip", { role: "status" }, "Connecting");
  const paused = () => pause.ariaPressed === "true";
  const pause = h(
    "button.small",
    { "aria-pressed": "false", onclick: () => (pause.ariaPressed = String(!paused())) },
    "Pause",
  );
  let search = new AbortController();

  function load() {
    search.abort();
    search = new AbortController();
    return results(params, { map, state, paused }, AbortSignal.any([signal, search.signal]));
  }
  const list = panel("Latest objects", load, { tools: h(".row", state, pause) });

  function onsubmit(values) {
    conditions(values);
    remember((params = values));
    list.refresh();
  }
  const exports = FORMATS.map(([words, format, suffix]) => {
    const save = () =>
      download(
        "objects",
        { ...conditions(params), name: params.name, format },
        `objects.${suffix}`,
      );
    return actionButton(words, save, { class: "small" });
  });

  const heading = params.subscription
    ? h(
        ".row.spread",
        h("h1", `Stream: ${params.subscription}`),
        h("a", { href: pageAddress("stream") }, "Show everything"),
      )
    : [
        h(".row.spread", h("h1", "Stream"), h(".row", h("small", "Export"), exports)),
        h(".panel", searchForm(params, onsubmit)),
      ];
  const sky = box("Sky", map, h("small", "Equatorial; the Milky Way is dotted"));
  sky.classList.add("sticky", "early");
  return [heading, h(".columns.dissolving", list, sky)];
}
