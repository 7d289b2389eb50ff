// Airmass through one night at one site. The Sun's place is good to a minute of twilight.

import { iso, toMjd } from "../format.js";
import { chart, faded, literal, themeColour } from "./chart.js";
import { shortName } from "./table.js";

const RADIANS = Math.PI / 180;
const J2000_MJD = 51544.5;
const STEPS = 288;
const SUNSET_DEG = -0.8;
const CHART_AIRMASS = 2.6;
const LABEL_DAYS = 0.036;
const LABEL_AIRMASS = 0.14;
const { sin, cos, asin, atan2 } = Math;

export const RANK_COLOURS = [
  "#f5a83c",
  "#56b9f2",
  "#4fc487",
  "#f2705f",
  "#a795ff",
  "#e46fd0",
  "#b3d94a",
  "#35c4c4",
];

function sun(mjd) {
  const days = mjd - J2000_MJD;
  const anomaly = (357.529 + 0.98560028 * days) * RADIANS;
  const longitude =
    (280.459 + 0.98564736 * days + 1.915 * sin(anomaly) + 0.02 * sin(2 * anomaly)) * RADIANS;
  const tilt = 23.436 * RADIANS;
  return {
    ra: atan2(cos(tilt) * sin(longitude), cos(longitude)) / RADIANS,
    dec: asin(sin(tilt) * sin(longitude)) / RADIANS,
  };
}

/** Degrees above the horizon. Leaving out precession costs under half a degree. */
export function altitude({ ra, dec }, { latitude_deg, longitude_deg }, mjd) {
  const hour = (280.46062 + 360.985647366 * (mjd - J2000_MJD) + longitude_deg - ra) * RADIANS;
  const [north, latitude] = [dec * RADIANS, latitude_deg * RADIANS];
  return asin(sin(north) * sin(latitude) + cos(north) * cos(latitude) * cos(hour)) / RADIANS;
}

/** Without a zone, which Plotly would otherwise ignore or shift by. */
const stamp = (mjd) => iso(mjd).slice(0, 19);

/** Its label goes as high as it can while clear of those in `labelled`, which it then joins. */
function curves({ entry, label, colour }, site, times, labelled) {
  const airmass = (mjd) => 1 / Math.max(sin(altitude(entry, site, mjd) * RADIANS), 0.1);
  const [start, end] = [toMjd(entry.window_start), toMjd(entry.window_end)];
  const window = [start, ...times.filter((mjd) => mjd > start && mjd < end), end];
  const clear = (mjd) =>
    labelled.every(
      ([x, y]) => Math.hypot((mjd - x) / LABEL_DAYS, (airmass(mjd) - y) / LABEL_AIRMASS) > 1,
    );
  const highest = window.toSorted((a, b) => airmass(a) - airmass(b));
  const best = highest.find(clear) ?? highest[0];
  labelled.push([best, airmass(best)]);
  const through = (steps) => ({
    x: steps.map(stamp),
    y: steps.map(airmass),
    customdata: steps.map(() => entry.object_id),
  });
  const hovertemplate = `${literal(shortName(entry.object_id))}<br>%{y:.2f} at %{x|%H:%M}<extra></extra>`;
  const marker = { size: 18, color: themeColour("panel"), line: { color: colour, width: 2 } };
  return [
    {
      ...through(times),
      mode: "lines",
      line: { color: colour, width: 1, dash: "dot" },
      opacity: 0.6,
      hovertemplate,
    },
    { ...through(window), mode: "lines", line: { color: colour, width: 2 }, hovertemplate },
    {
      ...through([best]),
      mode: "markers+text",
      text: [label],
      marker,
      textfont: { color: themeColour("text"), size: 10 },
      zorder: 1,
      cliponaxis: false,
      hovertemplate,
    },
  ];
}

/** `targets` are { entry, label, colour }, all for this asset on the night of the same evening. */
export function airmassChart(targets, { site, max_airmass, max_sun_altitude_deg }, onpick) {
  const east = ((site.longitude_deg + 180) % 360) - 180;
  const noon = toMjd(targets[0].entry.night) + 0.5 - east / 360;
  const day = Array.from({ length: STEPS + 1 }, (_, i) => noon + i / STEPS);
  const below = (degrees) => day.filter((mjd) => altitude(sun(mjd), site, mjd) < degrees);
  const [times, dark] = [below(SUNSET_DEG), below(max_sun_altitude_deg)];
  if (!times.length) times.push(...day);

  const tall = { yref: "paper", y0: 0, y1: 1 };
  const twilight = (from, to) => ({
    ...tall,
    type: "rect",
    x0: stamp(from),
    x1: stamp(to),
    fillcolor: faded(RANK_COLOURS[1], 0.1),
    line: { width: 0 },
    layer: "below",
  });
  const rule = { type: "line", line: { color: themeColour("muted"), width: 1, dash: "dash" } };
  const now = toMjd(new Date());
  const shapes = [
    twilight(times[0], dark[0] ?? times[0]),
    twilight(dark.at(-1) ?? times[0], times.at(-1)),
    { ...rule, xref: "paper", x0: 0, x1: 1, y0: max_airmass, y1: max_airmass },
    {
      ...rule,
      ...tall,
      x0: stamp(now),
      x1: stamp(now),
      label: {
        text: " now",
        textposition: "start",
        textangle: 0,
        xanchor: "left",
        yanchor: "bottom",
      },
      visible: now > times[0] && now < times.at(-1),
    },
  ];
  const layout = {
    shapes,
    showlegend: false,
    xaxis: { title: "UTC", tickformat: "%H:%M", range: [stamp(times[0]), stamp(times.at(-1))] },
    yaxis: { range: [Math.max(CHART_AIRMASS, max_airmass + 0.2), 0.92] },
  };
  const labelled = [];
  return chart(
    "Airmass of the top targets through the night",
    targets.flatMap((target) => curves(target, site, times, labelled)),
    layout,
    { onpick },
  );
}
