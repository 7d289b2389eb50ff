// The light curve: detections, limits, and what each likely class would do next.

import { classColour, className } from "../classes.js";
import { h } from "../dom.js";
import { fixed, percent, utc } from "../format.js";
import { chart, faded, literal } from "../parts/chart.js";
import { menu } from "../parts/form.js";
import { empty } from "../parts/panel.js";

const BANDS = new Map(
  Object.entries({
    u: "#7a86ff",
    g: "#3fc380",
    r: "#f0564f",
    i: "#e0a030",
    z: "#c770d8",
    y: "#a5846a",
    B: "#4f9dff",
  }),
);
const OTHER_BAND = "#5cb8d6";
const SHORTEST_DAYS = 1;
const FORECAST_FROM = 0.05;

/** How each kind of point is drawn. */
const STYLES = {
  detection: { symbol: "circle", size: 7 },
  negative: { symbol: "circle-open", size: 7, note: "fainter than the reference" },
  followup: { symbol: "diamond", size: 11, note: "follow-up" },
  limit: { symbol: "triangle-down", size: 9, opacity: 0.45, note: "5σ limit" },
};

function styleOf({ mag, sign, survey }) {
  if (mag == null) return "limit";
  if (survey === "followup") return "followup";
  return sign < 0 ? "negative" : "detection";
}

function describe(point) {
  const value =
    point.mag == null
      ? `> ${fixed(point.limit_mag)}`
      : `${fixed(point.mag)} ± ${fixed(point.mag_err)}`;
  const origin = [point.survey, point.origin === "forced" && "forced", STYLES[styleOf(point)].note];
  return [
    `${point.band} ${value}`,
    `${utc(point.mjd)} UTC`,
    [...new Set(origin.filter(Boolean))].join(", "),
  ]
    .map(literal)
    .join("<br>");
}

function pointTraces(points) {
  return [...Map.groupBy(points, ({ band }) => band)].flatMap(([band, inBand]) => {
    const color = BANDS.get(band) ?? OTHER_BAND;
    const styles = Map.groupBy(inBand, styleOf);
    const listed = Object.keys(STYLES).find((style) => styles.has(style));
    return [...styles].map(([style, members]) => {
      const { symbol, size, opacity } = STYLES[style];
      return {
        x: members.map(({ mjd }) => mjd),
        y: members.map(({ mag, limit_mag }) => mag ?? limit_mag),
        error_y: { array: members.map(({ mag_err }) => mag_err), color, thickness: 1, width: 0 },
        text: members.map(describe),
        hoverinfo: "text",
        mode: "markers",
        marker: { color, symbol, size, opacity },
        name: literal(band),
        legendgroup: band,
        showlegend: style === listed,
      };
    });
  });
}

function forecastTraces(forecasts) {
  return forecasts.flatMap(({ class_id, probability, band, mjd, mag, lo, hi }) => {
    const color = classColour(class_id);
    const name = literal(`${className(class_id)} ${percent(probability)}`);
    const shared = { mode: "lines", legendgroup: `forecast ${class_id}` };
    const outline = { x: [...mjd, ...mjd.toReversed()], y: [...lo, ...hi.toReversed()] };
    return [
      {
        ...shared,
        ...outline,
        fill: "toself",
        fillcolor: faded(color, 0.12),
        line: { width: 0 },
        hoverinfo: "skip",
        showlegend: false,
      },
      {
        ...shared,
        x: mjd,
        y: mag,
        name,
        legendrank: 2000,
        line: { color, dash: "dash", width: 1.5 },
        hovertemplate: `${literal(band)} %{y:.2f} if ${name}<extra></extra>`,
      },
    ];
  });
}

/** `view.band` is the band of the forecasts, and `view.choose(band)` is told when it changes. */
export function lightCurve(all, everyForecast, view) {
  const forecasts = everyForecast.filter(({ probability }) => probability >= FORECAST_FROM);
  const points = all.filter(({ mag, limit_mag }) => (mag ?? limit_mag) != null);
  if (!points.length)
    return empty("No photometry yet.", "Report a detection or a limit, and it appears here.");

  const bands = [...new Set(forecasts.map(({ band }) => band))];
  const latest = points.findLast(({ mag, band }) => mag != null && bands.includes(band))?.band;
  const band = bands.includes(view.band) ? view.band : (latest ?? bands[0]);
  const traces = (band) => [
    ...forecastTraces(forecasts.filter((each) => each.band === band)),
    ...pointTraces(points),
  ];
  const [first, last] = [points[0].mjd, points.at(-1).mjd];
  const instant = last === first && !forecasts.length;
  const plot = chart("Magnitude against time", traces(band), {
    xaxis: {
      title: "MJD",
      tickformat: ".9~r",
      range: instant ? [first - SHORTEST_DAYS, last + SHORTEST_DAYS] : undefined,
    },
    yaxis: { title: "Magnitude", autorange: "reversed" },
    showlegend: true,
  });

  function onchange({ target: { value } }) {
    view.choose(value);
    plot.update(traces(value));
  }
  const present = new Set(points.map(styleOf));
  const key = [
    present.has("limit") && "▼ 5σ limit",
    present.has("negative") && "○ fainter than the reference",
    present.has("followup") && "◆ follow-up",
    bands.length > 0 && "╌ forecast for each likely class",
  ];
  const chooser =
    bands.length > 1 &&
    menu(
      "Forecast band",
      { value: band, onchange, "data-key": "band" },
      bands.map((b) => [b, b]),
    );
  return [plot, h(".row.spread.caption", h("small", key.filter(Boolean).join(" · ")), chooser)];
}
