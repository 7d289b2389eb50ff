// One object, kept up to date as alerts and reports arrive.

import { download, get, objectPath } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { every, listen } from "../live.js";
import { archives } from "../object/archives.js";
import { candidates } from "../object/candidates.js";
import { followUp } from "../object/followup.js";
import { lightCurve } from "../object/lightcurve.js";
import { cutouts, mayHaveCutouts, notices, packets } from "../object/packets.js";
import { classTree, evidence, history } from "../object/posterior.js";
import { reports, spectra } from "../object/results.js";
import { heading, summary } from "../object/summary.js";
import { empty, panel } from "../parts/panel.js";
import { report } from "../parts/report.js";
import { shortName } from "../parts/table.js";
import { actionButton, attempt, toast } from "../parts/toast.js";
import { pageAddress, remember } from "../route.js";

const ALERTS = 200;

/** The panels of a source, in two columns. `now()` gives the object and its alerts as they stand. */
function sourcePanels(now, params, refresh) {
  const own = (below, query) => get(objectPath(now().object.id, below), query);
  const classified = () => Object.keys(now().object.probabilities).length > 0;
  const choose = (change) => remember(Object.assign(params, change));

  async function curve() {
    const [points, forecasts] = await Promise.all([
      own("/lightcurve"),
      classified() ? own("/forecast") : { data: [] },
    ]);
    return lightCurve(points.data, forecasts.data, {
      band: params.band,
      choose: (band) => choose({ band }),
    });
  }
  const pictured = () =>
    now().alerts.find(({ id }) => id === params.alert) ?? now().alerts.find(mayHaveCutouts);
  const images = panel("Cutouts", () => cutouts(pictured()), { hidden: true });
  async function show({ id }) {
    choose({ alert: id });
    await images.refresh();
    if (images.hidden) toast("That packet carries no images.", "bad");
    else images.scrollIntoView({ block: "center" });
  }

  const left = [
    panel("Light curve", curve),
    panel("Spectra", async () => spectra((await own("/spectra")).spectra), { hidden: true }),
    panel("Posterior through time", async () => history((await own("/replay")).data)),
    panel("Evidence", async () => evidence(await own("/posterior", { explain: true })), {
      tools: h("small", "Bits for or against"),
    }),
    panel("Packets", () => packets(now().alerts, now().object.n_alerts, show)),
  ];
  const right = [
    panel("Class", () => (classified() ? classTree(now().object) : null)),
    panel("Follow-up", () => (classified() ? followUp(now().object, params, refresh) : null)),
    images,
    panel("Archives", async () => archives(await own("/context"))),
    panel("Reports", () => reports(now().object, refresh), { hidden: true }),
    panel("Notices", () => notices(now().object.notices), { hidden: true }),
  ];
  for (const first of [left[0], ...right.slice(0, 3)]) first.classList.add("early");
  return [left, right];
}

function triggerPanels(now) {
  const path = `triggers/${encodeURIComponent(now().object.id)}/candidates`;
  return [
    [
      panel("Optical candidates", async () => candidates(await get(path, { limit: ALERTS }))),
      panel("Packets", () => packets(now().alerts, now().object.n_alerts)),
    ],
    [panel("Notices", () => notices(now().object.notices), { hidden: true })],
  ];
}

async function load(name) {
  const object = await get(objectPath(name));
  const { data } = await get("alerts", { object_id: object.id, limit: ALERTS });
  return { object, alerts: data.sort((a, b) => new Date(b.time) - new Date(a.time)) };
}

export async function objectPage({ id: name, params, signal }) {
  let now;
  try {
    now = await load(name);
  } catch (error) {
    if (error.status !== 404) throw error;
    return empty(
      sentence(error.message),
      h("a", { href: pageAddress("stream") }, "Search by position or class"),
    );
  }
  const { id, kind, ra, last_band } = now.object;
  const title = h("div");
  const facts = h(".panel.stack.tight");
  const drawHead = () => [fill(title, heading(now.object)), fill(facts, summary(now.object))];
  let stale = false;

  const refresh = () =>
    attempt(async () => {
      stale = false;
      now = await load(id);
      drawHead();
      await Promise.all(columns.flat().map((each) => each.refresh()));
    });
  const columns =
    kind === "trigger" ? triggerPanels(() => now) : sourcePanels(() => now, params, refresh);
  drawHead();
  listen({ object_id: id }, signal, () => (stale = true));
  every(1, signal, () => stale && refresh());

  const actions = kind !== "trigger" && [
    ra != null &&
      actionButton("Finding chart", () =>
        download(objectPath(id, "/finding-chart"), {}, `${shortName(id)}.png`),
      ),
    actionButton("Report a result", async () => (await report(id, last_band ?? "r")) && refresh(), {
      class: "primary",
    }),
  ];
  return [
    h(".row.spread", title, h(".row", actions)),
    facts,
    h(
      ".columns.dissolving",
      columns.map((column) => h(".stack", column)),
    ),
  ];
}
