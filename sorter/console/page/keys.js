// Entering names and numbers with no keyboard. A real keyboard works too, and a phone shows its own for names.

import { button, sheet } from "./controls.js";
import { fill, h, icon } from "./dom.js";
import { exact, t } from "./language.js";

const LETTERS = ["1234567890", "qwertyuiop", "asdfghjkl-", "zxcvbnm."];
const SIGNS = ["!\"#$%&'()*", "+,/:;<=>?@", "[\\]^_`{|}~", "áéíóúñäü"];
const isPhone = () => matchMedia("(max-width: 760px), (max-height: 450px)").matches;

/** What is there at first is selected, so the first key replaces it. */
function field(title, value, attributes, submit) {
  const input = h("input", { "aria-label": title, autocomplete: "off", spellcheck: false, ...attributes });
  input.value = value;
  input.addEventListener("keydown", (event) => event.key === "Enter" && submit());
  input.addEventListener("focus", () => input.select(), { once: true });
  const put = (text) => {
    const [from, to] = [input.selectionStart, input.selectionEnd];
    if (text && input.value.length - (to - from) >= input.maxLength) return;
    input.setRangeText(text, text || from < to ? from : Math.max(from - 1, 0), to, "end");
  };
  const key = (label, text = label, look = "", name = "") => button(label, () => put(text), look, { name });
  return { input, key, erase: () => key(icon("erase"), "", "", t("Erase")) };
}

function keyboard(look) {
  const element = h(`div.keys.${look}`);
  element.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps its cursor.
  return element;
}

export function askText(title, value = "", { secret = false, longest = 48, optional = false } = {}) {
  const build = (close) => {
    const text = () => (secret ? input.value : input.value.trim());
    const submit = () => (text() || optional) && close(text());
    const kind = { type: secret ? "password" : "text", inputmode: isPhone() ? "text" : "none", maxlength: longest };
    const { input, key, erase } = field(title, value, { ...kind, autocapitalize: "off" }, submit);
    const keys = keyboard("letters");
    const lay = (rows, upper) => {
      const [first, second, third, last] = rows.map((row) => [...(upper ? row.toUpperCase() : row)].map((c) => key(c)));
      const shift = button(icon("shift"), () => lay(rows, !upper), "", { on: upper, name: t("Capitals") });
      const other = button(rows === SIGNS ? "abc" : "#+=", () => lay(rows === SIGNS ? LETTERS : SIGNS, false));
      const bottom = [other, key(t("space"), " ", "space"), button(t("OK"), submit, "first")];
      fill(
        keys,
        [first, second, third, [shift, last, erase()], bottom].map((row) => h("div", row)),
      );
    };
    lay(LETTERS, false);
    return [input, keys];
  };
  return sheet(title, build, "wide.text");
}

/** With `blank`, which names the button for it, the answer may be null. It is undefined after Cancel. */
export function askNumber(title, value, { least, most, blank }) {
  const build = (close) => {
    const range = h("p.range", t("From {least} to {most}", { least, most }));
    const submit = () => {
      const typed = input.value.trim().replace(",", ".");
      if (/^\d*\.?\d+$/.test(typed) && +typed >= least && +typed <= most) return close(+typed);
      range.classList.add("wrong");
      input.select();
    };
    const { input, key, erase } = field(
      title,
      typeof value === "number" ? exact(value) : "",
      { inputmode: "none", maxlength: 9 },
      submit,
    );
    const digits = ["789", "456", "123", exact(0.5).includes(",") ? "0," : "0."].map((row) =>
      [...row].map((digit) => key(digit)),
    );
    digits.at(-1).push(erase());
    const rows = [...digits, [blank && button(blank, () => close(null)), button(t("OK"), submit, "first")]];
    return [
      h("div.typed", input, range),
      fill(
        keyboard(""),
        rows.map((row) => h("div", row)),
      ),
    ];
  };
  return sheet(title, build, "narrow");
}

/** A number between two buttons that step it, by `step` or along `stops`. A touch on the number opens the pad. */
export function stepper(title, { value, shown, detail, step, stops, least, most, blank }, change) {
  const stop = (by) => (by > 0 ? stops.find((each) => each > value) : stops.findLast((each) => each < value));
  const next = (by) => (stops ? stop(by) : Math.round(value / step + by) * step);
  const move = (by) => change(+Math.min(Math.max(next(by), least), most).toFixed(4));
  const type = async () => {
    const typed = await askNumber(title, value, { least, most, blank });
    if (typed !== undefined) await change(typed);
  };
  return h(
    "div.stepper",
    button("−", () => move(-1), "", { name: t("{title}: less", { title }), disabled: value == null || value <= least }),
    button([shown, detail && h("small", detail)], type, "value", { name: title }),
    button("+", () => move(1), "", { name: t("{title}: more", { title }), disabled: value == null || value >= most }),
  );
}
