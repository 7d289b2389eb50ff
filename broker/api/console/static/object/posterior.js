// The posterior: as a tree, through time, and the evidence that moved it.

import { classColour, classes, className, lineage } from "../classes.js";
import { fill, h } from "../dom.js";
import { fixed, percent, plural, sentence, signed, utc } from "../format.js";
import { chart, faded, literal } from "../parts/chart.js";
import { empty } from "../parts/panel.js";
import { bar } from "../parts/table.js";

const SHOWN_FROM = 0.01;
const OPENED_FROM = 0.05;
const CHARTED_FROM = 0.08;
const EXPLAINED_FROM = 0.2;
const AUDIBLE_BITS = 0.05;

export function classTree({ probabilities, class_id, entropy_bits, model_version }) {
  const chosen = lineage(class_id);
  const line = ({ id, name, depth }) =>
    h(
      "li",
      { "--depth": depth, class: chosen.includes(id) && "chosen", "data-class": id },
      h("span", name),
      bar(probabilities[id], classColour(id)),
      h("span.number", percent(probabilities[id])),
    );
  const every = [...classes.values()].filter(({ id }) => id in probabilities);
  const likely = every.filter(
    ({ id, parent }) => probabilities[id] >= SHOWN_FROM && !(probabilities[parent] < OPENED_FROM),
  );
  const tree = h("ul.tree", likely.map(line));
  function onclick({ target }) {
    const all = target.ariaPressed !== "true";
    target.ariaPressed = String(all);
    fill(tree, (all ? every : likely).map(line));
  }
  return [
    tree,
    h(
      ".row.spread",
      h("small", `${fixed(entropy_bits)} bits of uncertainty · model ${model_version}`),
      h("button.small", { onclick, "aria-pressed": "false", "data-key": "all" }, "All classes"),
    ),
  ];
}

/** Stacked shares of the leaves, one step for each alert or report. */
export function history(revisions) {
  if (revisions.length < 2) {
    return empty("One posterior so far.", "Each new alert or reported result adds a step here.");
  }
  const shares = (id) => revisions.map(({ probabilities }) => probabilities[id] ?? 0);
  const leaves = [...classes.values()].filter(
    ({ id, leaf }) => leaf && shares(id).some((p) => p >= CHARTED_FROM),
  );
  const x = revisions.map(
    ({ mjd, n_detections }, i) => `${i + 1}. ${utc(mjd)} UTC, ${plural(n_detections, "detection")}`,
  );
  const layer = (name, y, colour) => ({
    x,
    y,
    name: literal(name),
    type: "bar",
    marker: { color: colour, line: { width: 0 } },
    hovertemplate: "%{y:.0%}",
  });
  const layers = leaves.map(({ id, name }) => layer(name, shares(id), classColour(id)));
  const rest = revisions.map((_, i) =>
    Math.max(1 - layers.reduce((sum, { y }) => sum + y[i], 0), 0),
  );
  const ticks = x.map((_, i) => i).filter((i) => i % Math.ceil(x.length / 4) === 0);
  const layout = {
    barmode: "stack",
    bargap: 0.06,
    hovermode: "x unified",
    legend: { traceorder: "normal" },
    xaxis: {
      title: "After each alert or report (MJD)",
      tickvals: ticks.map((i) => x[i]),
      ticktext: ticks.map((i) => fixed(revisions[i].mjd, 1)),
      unifiedhovertitle: { text: "%{x}" },
    },
    yaxis: { tickformat: ".0%", range: [0, 1], fixedrange: true },
  };
  const traces = [...layers, layer("All others", rest, faded(classColour(null), 0.25))];
  return chart("The probability of each class after each alert", traces, layout, {
    style: "short",
  });
}

/** A line of evidence, with the bits by which it counts for or against. */
export function voice(bits, ...words) {
  const tone = Math.abs(bits ?? 0) < AUDIBLE_BITS ? "muted" : bits > 0 ? "good" : "bad";
  return h(
    "li",
    h("span.number", { class: tone }, bits == null ? "•" : signed(bits, 1)),
    h("div", words),
  );
}

function verdict({ node, children, favours, reached, voices, abstained }) {
  const among = classes.has(node) ? `if ${className(node)}` : "overall";
  const loudest = voices
    .filter(({ bits }) => Math.abs(bits) >= AUDIBLE_BITS)
    .sort((a, b) => Math.abs(b.bits) - Math.abs(a.bits));
  return h(
    ".stack.tight",
    h("h3", className(favours), " ", h("small", `${percent(children[favours])} ${among}`)),
    reached
      ? h(
          "ul.voices",
          loudest.map(({ expert, bits, text }) =>
            voice(bits, h("p", sentence(text)), h("small", sentence(expert))),
          ),
        )
      : h("p.muted", "No evidence reaches this far, so this is only the prior."),
    reached &&
      abstained.length > 0 &&
      h(
        "details",
        h("summary.muted", `${plural(abstained.length, "expert")} abstained`),
        h("small", abstained.join("; ")),
      ),
  );
}

export function evidence({ explanation, label }) {
  if (!explanation?.length) return null;
  return h(
    ".stack",
    label && h("p", `The spectroscopic type, ${className(label)}, overrides what follows.`),
    explanation.filter(({ probability }) => probability >= EXPLAINED_FROM).map(verdict),
  );
}
