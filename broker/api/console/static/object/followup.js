// Claiming and pinning one object.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { fixed, plural } from "../format.js";
import { openDialog } from "../parts/dialog.js";
import { claim, claimItem } from "../parts/entries.js";
import { field, form, menu, named } from "../parts/form.js";
import { actionButton } from "../parts/toast.js";
import { signedIn } from "../session.js";

const RECENT_CLAIMS = 1000;

function pinning(id, pin, assets, changed) {
  const path = `followup/pins/${encodeURIComponent(id)}`;
  const ask = (close) =>
    form(
      { submit: "Pin", onsubmit: (values) => send("PUT", path, values).then(() => close(true)) },
      h("p.muted", "A pinned object heads the queue whenever it is due, whatever its class."),
      h(
        ".fields",
        field("Every (days)", { name: "cadence_days", type: "number", value: 1, required: true }),
        menu("Asset", { name: "asset" }, named(assets)),
        field("Note", { name: "note", wide: true }),
      ),
    );
  async function toggle() {
    if (!(await signedIn())) return;
    await (pin ? send("DELETE", path) : openDialog("Pin", ask));
    changed();
  }
  return actionButton(pin ? "Unpin" : "Pin", toggle, { "data-key": "pin" });
}

/** `params` are the asset, programme and nights of the queue that the user came from. */
export async function followUp(object, params, changed) {
  const [{ assets, programmes }, claims, pins] = await Promise.all([
    get("followup/settings"),
    get("followup/claims", { limit: RECENT_CLAIMS }),
    get("followup/pins"),
  ]);
  const own = ({ object_id }) => object.names.includes(object_id);
  const pin = pins.data.find(own);
  const { active = [], fulfilled = [] } = Object.groupBy(
    claims.data.filter(own),
    ({ status }) => status,
  );
  const tonight = "asset" in params && !params.nights;
  const claiming = form(
    {
      onsubmit: (values) => claim({ object_id: object.id, tonight, ...values }, changed),
      inline: true,
    },
    menu("Asset", { name: "asset", value: params.asset, "data-key": "asset" }, named(assets)),
    menu(
      "Programme",
      { name: "programme", value: params.programme, "data-key": "programme" },
      named(programmes),
    ),
    h("button", { "data-key": "claim" }, "Claim"),
    pinning(object.id, pin, assets, changed),
  );
  const outcome = ({ observer, promised_bits, realised_bits }) =>
    h(
      "small",
      `Observed by ${observer}: promised ${fixed(promised_bits)} bits, realised ${fixed(realised_bits)}`,
    );
  return [
    active.length > 0 &&
      h(
        "ul",
        active.map((held) => claimItem(held, {}, changed)),
      ),
    claiming,
    pin &&
      h(
        "small",
        `Pinned by ${pin.observer}, every ${plural(pin.cadence_days, "day")}`,
        pin.note && `: ${pin.note}`,
      ),
    fulfilled.map(outcome),
  ];
}
