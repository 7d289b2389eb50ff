// What observers have reported: the list, and their spectra.

import { objectPath, send } from "../api.js";
import { className } from "../classes.js";
import { h } from "../dom.js";
import { percent, plural, sentence, utc } from "../format.js";
import { chart, themeColour } from "../parts/chart.js";
import { confirmed } from "../parts/dialog.js";
import { table } from "../parts/table.js";
import { actionButton } from "../parts/toast.js";
import { signedIn } from "../session.js";

function gist({ label, redshift, photometry_points, spectrum, host_image }) {
  const parts = [
    label && `Type ${className(label)}`,
    redshift != null && `z = ${redshift}`,
    photometry_points && plural(photometry_points, "measurement"),
    spectrum && "Spectrum",
    host_image && "Host image",
  ];
  return parts.filter(Boolean).join(", ");
}

export function reports({ id, notices }, changed) {
  const standing = notices.filter(({ format }) => format === "report");
  if (!standing.length) return null;
  async function withdraw(report) {
    if (!(await signedIn())) return;
    if (
      !(await confirmed(
        "Withdraw this report?",
        `${gist(report.details)}: the posterior will forget it.`,
        "Withdraw",
      ))
    )
      return;
    await send("DELETE", objectPath(id, `/reports/${encodeURIComponent(report.id)}`));
    changed();
  }
  const columns = [
    ["Result", ({ details }) => gist(details), "wrap"],
    ["By", ({ details }) => details.author, "wrap"],
    ["", (report) => actionButton("Withdraw", () => withdraw(report)), "number"],
  ];
  return table(columns, standing.toReversed());
}

export function spectra(all) {
  if (!all.length) return null;
  return all
    .toReversed()
    .map(
      ({ received, wavelength_angstrom: x, flux: y, stellar_type, probabilities, abstained }) => {
        const trace = {
          x,
          y,
          mode: "lines",
          line: { color: themeColour("link"), width: 1 },
          hovertemplate: "%{x:.1f} Å<extra></extra>",
        };
        const layout = {
          xaxis: { title: "Wavelength (Å)", tickformat: "d" },
          yaxis: { title: "Flux", exponentformat: "e" },
        };
        const type = stellar_type
          ? `Stellar type ${stellar_type}, ${percent(probabilities[stellar_type])}`
          : `No stellar type: ${abstained}`;
        return [
          chart("Flux against wavelength", [trace], layout, { style: "short" }),
          h("small", `${utc(received)} UTC · ${sentence(type)}`),
        ];
      },
    );
}
