// The whole sky in Hammer's equal-area projection, with RA 12h in the middle and east to the left.

import { classColour, className, lineage } from "../classes.js";
import { objectAddress } from "../route.js";
import { chart, literal, themeColour } from "./chart.js";

const RADIANS = Math.PI / 180;
const CROWDED = 100;
const GALACTIC_POLE = { ra: 192.859, dec: 27.128 };
const { sin, cos, tan, atan, sqrt, SQRT2 } = Math;

const steps = (from, to, step) =>
  Array.from({ length: (to - from) / step + 1 }, (_, i) => from + i * step);

function project({ ra, dec }) {
  const [half, latitude] = [((180 - ra) * RADIANS) / 2, dec * RADIANS];
  const scale = SQRT2 / sqrt(1 + cos(latitude) * cos(half));
  return [2 * scale * cos(latitude) * sin(half), scale * sin(latitude)];
}

/** A null among the places lifts the pen. */
function plotted(places) {
  const points = places.map((place) => (place ? project(place) : [null, null]));
  return { x: points.map(([x]) => x), y: points.map(([, y]) => y) };
}

function backdrop() {
  const meridians = steps(0, 360, 45).flatMap((ra) => [
    ...steps(-90, 90, 5).map((dec) => ({ ra, dec })),
    null,
  ]);
  const parallels = steps(-60, 60, 30).flatMap((dec) => [
    ...steps(0, 360, 5).map((ra) => ({ ra, dec })),
    null,
  ]);
  const plane = steps(0, 360, 3).map((ra) => ({
    ra,
    dec: atan(-cos((ra - GALACTIC_POLE.ra) * RADIANS) / tan(GALACTIC_POLE.dec * RADIANS)) / RADIANS,
  }));
  const labels = [
    ...[90, 180, 270].map((ra) => ({ ra, dec: 0, text: `${ra / 15}h` })),
    ...[-60, -30, 30, 60].map((dec) => ({
      ra: 180,
      dec,
      text: `${dec > 0 ? "+" : "−"}${Math.abs(dec)}°`,
    })),
  ];
  return [
    {
      ...plotted([...meridians, ...parallels]),
      mode: "lines",
      line: { color: themeColour("line"), width: 1 },
    },
    {
      ...plotted(plane),
      mode: "lines",
      line: { color: themeColour("muted"), width: 1, dash: "dot" },
    },
    {
      ...plotted(labels),
      mode: "text",
      text: labels.map(({ text }) => text),
      textposition: "bottom right",
      textfont: { size: 10 },
    },
  ].map((trace) => ({ ...trace, hoverinfo: "skip", showlegend: false }));
}

function traces(objects) {
  const placed = objects.filter(({ ra }) => ra != null);
  const families = Map.groupBy(placed, ({ kind, class_id }) =>
    kind === "trigger" ? "trigger" : (lineage(class_id)[0] ?? null),
  );
  const marks = [...families].map(([family, members]) => ({
    ...plotted(members),
    mode: "markers",
    name: family === "trigger" ? "Trigger" : literal(className(family)),
    marker: {
      color: classColour(family === "trigger" ? "grb" : family),
      symbol: family === "trigger" ? "x-thin-open" : "circle",
      line: { width: family === "trigger" ? 1.5 : 0 },
      size: placed.length > CROWDED ? 5 : 8,
      opacity: 0.85,
    },
    customdata: members.map(({ id }) => id),
    text: members.map(({ id, class_id }) => literal(`${id} · ${className(class_id)}`)),
    hoverinfo: "text",
  }));
  return [...backdrop(), ...marks.sort((a, b) => a.name.localeCompare(b.name))];
}

/** The element's `show(objects)` puts them on the map. A click opens one. */
export function skyMap() {
  const layout = {
    xaxis: { visible: false, range: [-2.9, 2.9] },
    yaxis: { visible: false, range: [-1.45, 1.45], scaleanchor: "x" },
    margin: { l: 0, r: 0, t: 0, b: 0 },
    legend: { y: 0, yanchor: "top", x: 0.5, xanchor: "center" },
    showlegend: true,
  };
  const onpick = (id) => (location.hash = objectAddress(id));
  const map = chart("The objects on a map of the sky", traces([]), layout, {
    style: "sky",
    onpick,
  });
  map.show = (objects) => map.update(traces(objects));
  return map;
}
