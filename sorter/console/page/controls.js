// Buttons, and the sheets that ask or tell something.

import { Refusal } from "./api.js";
import { h, icon, words } from "./dom.js";
import { t } from "./language.js";
import { message } from "./wording.js";

const TOAST_MS = 3500;
const sheets = document.querySelector("#sheets");

/** Set by the page: asks for a login, with the reason. */
export const hooks = { logIn: null };

export function explain(error) {
  if (!(error instanceof Refusal)) throw error;
  return [401, 403].includes(error.status) ? hooks.logIn(error.message) : tell(t("That was not done"), error.message);
}

/** A second press is ignored until `work` is done, and a refusal is shown. */
export function pressed(element, work) {
  element.addEventListener("click", async () => {
    if (element.ariaBusy === "true") return;
    try {
      const result = work();
      if (result instanceof Promise) {
        element.ariaBusy = "true";
        await result;
      }
    } catch (error) {
      explain(error);
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

/** `look` is a list of classes, and `state` may say that it is `on` or `disabled`, and give it a spoken `name`. */
export function button(label, work, look = "", state = {}) {
  const element = h(`button.${look}`, { type: "button" }, label);
  element.disabled = Boolean(state.disabled);
  if (state.on !== undefined) element.ariaPressed = state.on;
  if (state.name) element.ariaLabel = state.name;
  return pressed(element, work);
}

export const entry = (title, detail, work, state) => button([words(title, detail), icon("next")], work, "entry", state);
export const back = (hash) => button(icon("back"), () => (location.hash = hash), "", { name: t("Back") });

/** `options` are pairs of a value and its label. */
export function choices(options, chosen, choose, look = "") {
  const each = ([value, label]) => button(label, () => choose(value), "", { on: value === chosen });
  return h(`div.choices.${look}`, options.map(each));
}

/** `build` gets the function that closes the sheet. The promise gives what that is given. */
export function sheet(title, build, look = "", closing = t("Cancel")) {
  return new Promise((resolve) => {
    const veil = h("div.veil");
    const close = (result) => {
      veil.remove();
      coverAllButTheLast();
      resolve(result);
    };
    veil.addEventListener("dismiss", () => close());
    veil.addEventListener("keydown", (event) => event.key === "Escape" && close());
    const head = h("div.bar", h("h1", title), closing && button(closing, () => close()));
    veil.append(h(`div.sheet.${look}`, { role: "dialog", "aria-label": title, tabindex: -1 }, head, build(close)));
    sheets.append(veil);
    coverAllButTheLast();
    (veil.querySelector("input, textarea") ?? veil.firstChild).focus();
  });
}

function coverAllButTheLast() {
  const layers = [document.querySelector("main"), ...sheets.children];
  for (const layer of layers) layer.inert = layer !== layers.at(-1);
}

export function closeSheets() {
  for (const veil of [...sheets.children]) veil.dispatchEvent(new Event("dismiss"));
}

export const confirm = (title, text, yes, look = "first") =>
  sheet(title, (close) => [h("p.said.scroll", text), button(yes, () => close(true), look)]);

export const tell = (title, text) =>
  sheet(title, (close) => [message(text, "scroll"), button(t("OK"), () => close(), "first")], "", null);

let toastTimer;

export function toast(text) {
  const element = document.querySelector("#toast");
  [element.textContent, element.hidden] = [text, false];
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), TOAST_MS);
}

/** For the reply to a change of recipe, which may have been made with warnings. */
export function announce(text, { change_warnings: warnings }) {
  return warnings?.length ? tell(text, warnings.join("\n\n")) : toast(text);
}
