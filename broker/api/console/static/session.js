// Who is signed in.

import { request, token } from "./api.js";
import { h } from "./dom.js";
import { openDialog } from "./parts/dialog.js";
import { field, form } from "./parts/form.js";

const button = document.querySelector("#session");
let holder = null;

/** The name that the signed-in user's claims and reports carry. */
export const user = () => holder;

function become(name, bearer) {
  holder = name;
  token.set(bearer);
  button.textContent = name ? "Sign out" : "Sign in";
  button.title = name ? `Signed in as ${name}` : "";
}

async function adopt(bearer) {
  if (!/^[!-~]+$/.test(bearer)) throw new Error("That is not a token. Paste it alone.");
  become((await (await request("GET", "me", { bearer })).json()).name, bearer);
}

/** Take the token from a link that ends in #token=…, or else from the last visit. */
export async function resume() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) history.replaceState(null, "", location.pathname);
  for (const bearer of [linked, token.get()].filter(Boolean)) {
    try {
      return await adopt(bearer);
    } catch (error) {
      if (error.status === 401 && bearer === token.get()) become(null, null);
    }
  }
}

/** Ask for a token, and say whether one was accepted. */
export function signIn() {
  return openDialog("Sign in", (close) =>
    form(
      {
        submit: "Sign in",
        onsubmit: (values) => adopt(values.token ?? "").then(() => close(true)),
      },
      h(
        "p.muted",
        "Paste a token, or open the link that ",
        h("code", "tocsin serve"),
        " printed. To make one that can claim and report, run ",
        h("code", "tocsin token create NAME --scope write"),
      ),
      field("Token", { name: "token", type: "password", required: true, autofocus: true }),
    ),
  );
}

export const signOut = () => become(null, null);

/** Whether the user is signed in, after being asked to if need be. */
export const signedIn = async () => Boolean(holder || (await signIn()));
