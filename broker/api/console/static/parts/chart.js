// Plotly charts in the console's colours. The library is loaded with the first of them.

import { h } from "../dom.js";

const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
const SOURCE = new URL("../libraries/plotly/plotly.min.js", import.meta.url).href;
let library;

function plotly() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => reject((library = undefined));
    const onload = () => resolve(window.Plotly);
    document.head.append(h("script", { src: SOURCE, onload, onerror }));
  });
  return library;
}

export const themeColour = (name) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** Plotly reads its labels as markup, so text from outside goes through this. */
export const literal = (text) =>
  String(text).replace(/[&<>%]/g, (mark) => `&#${mark.charCodeAt(0)};`);

/** A colour of six hexadecimal digits, made see-through. */
export const faded = (colour, opacity) =>
  `rgba(${colour.match(/\w\w/g).map((pair) => parseInt(pair, 16))},${opacity})`;

function themed({ xaxis, yaxis, legend, ...layout }) {
  const line = themeColour("line");
  const axis = ({ title, ...rest } = {}) => ({
    gridcolor: line,
    zeroline: false,
    automargin: true,
    ticklabelstandoff: 4,
    title: { text: title, standoff: 8 },
    ...rest,
  });
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: {
      color: themeColour("muted"),
      family: getComputedStyle(document.body).fontFamily,
      size: 12,
    },
    hoverlabel: {
      bgcolor: themeColour("raised"),
      bordercolor: line,
      font: { color: themeColour("text") },
    },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    hovermode: "closest",
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", ...legend },
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

/**
 * A chart that is drawn once it has a size. Its `update(traces)` draws it again, and `onpick` is
 * given the `customdata` of a point that is clicked.
 */
export function chart(description, traces, layout, { style, onpick } = {}) {
  const element = h(".chart", { class: style, role: "img", "aria-label": description });
  let drawn = false;
  async function draw() {
    const Plotly = await plotly().catch(
      () => void (element.textContent = "The chart did not load."),
    );
    const { clientWidth: width, clientHeight: height } = element;
    if (!Plotly || !width) return;
    await Plotly.react(
      element,
      traces,
      themed({ ...layout, width, height, uirevision: 1 }),
      CONFIG,
    );
    if (onpick && !drawn) {
      element.on(
        "plotly_click",
        ({ points: [{ customdata }] }) => customdata && onpick(customdata),
      );
    }
    drawn = true;
  }
  new ResizeObserver(() => {
    if (element.isConnected) return void draw();
    if (drawn) window.Plotly.purge(element);
    drawn = false;
  }).observe(element);
  element.update = (replacement) => {
    traces = replacement;
    draw();
  };
  return element;
}
