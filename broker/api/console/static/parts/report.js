// The dialog in which an observer reports a result.

import { objectPath, send } from "../api.js";
import { className, classOptions } from "../classes.js";
import { fill, h } from "../dom.js";
import { iso, percent } from "../format.js";
import { signedIn } from "../session.js";
import { openDialog } from "./dialog.js";
import { field, form, menu } from "./form.js";
import { shortName } from "./table.js";
import { toast } from "./toast.js";

const number = (label, name, attributes) =>
  field(label, { name, type: "number", required: true, ...attributes });

const exposure = (band) => [
  field("Time (UTC, or MJD)", {
    name: "mjd",
    value: iso(new Date()).slice(0, 19),
    required: true,
    wide: true,
  }),
  field("Band", {
    name: "band",
    value: band,
    required: true,
    maxlength: 8,
    autocapitalize: "none",
  }),
];

/** For each kind of result: its route, its fields, and its body from their values. */
const KINDS = {
  Detection: {
    route: "/photometry",
    fields: (band) => [
      exposure(band),
      [number("Magnitude", "mag", { autofocus: true }), number("Error", "mag_err")],
    ],
  },
  "Not seen": {
    route: "/photometry",
    fields: (band) => [exposure(band), [number("Limiting magnitude (5σ)", "limit_mag")]],
  },
  Type: {
    route: "/labels",
    fields: () => [
      [
        menu("Class", { name: "label", required: true, autofocus: true }, [
          ["", "Choose…"],
          ...classOptions(),
        ]),
        number("Redshift, if known", "redshift", { required: false }),
      ],
    ],
  },
  Spectrum: {
    route: "/spectra",
    fields: () => [
      [
        field("FITS, or text with wavelength and flux", {
          name: "file",
          type: "file",
          required: true,
        }),
      ],
    ],
    body: ({ file }) => file,
  },
};

function outcome({ posterior }) {
  if (!posterior?.class_id) return "Reported.";
  const { class_id, probabilities } = posterior;
  return `Reported. It is now ${className(class_id)}, ${percent(probabilities[class_id])}.`;
}

/** Ask for a result and send it; says whether one was sent. Without a band, it asks for a type. */
export async function report(id, band) {
  if (!(await signedIn())) return false;
  return openDialog(`Report on ${shortName(id)}`, (close) => {
    const place = h("div");
    const tabs = Object.keys(KINDS).map((kind) =>
      h("button", { onclick: () => choose(kind) }, kind),
    );
    function choose(kind) {
      const { route, fields, body = (values) => values } = KINDS[kind];
      async function onsubmit(values) {
        toast(outcome(await send("POST", objectPath(id, route), body(values))));
        close(true);
      }
      for (const tab of tabs) tab.ariaPressed = String(tab.textContent === kind);
      fill(
        place,
        form(
          { submit: "Send", onsubmit },
          fields(band ?? "r").map((row) => h(".fields", row)),
        ),
      );
    }
    choose(band ? "Detection" : "Type");
    return [h(".tabs", { role: "group", "aria-label": "Kind of result" }, tabs), place];
  });
}
