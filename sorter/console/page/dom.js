// Builds the page's elements. Text only ever becomes text nodes, so no name that someone typed can be markup.

import { isEnglish, language } from "./language.js";

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  run: "M3 5h18v12H3zM8 21h8M12 17v4M10 8.5l4.5 2.5-4.5 2.5z",
  rejects: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM14 14l6 6M20 14l-6 6",
  recipes: "M4 6h9M17 6h3M4 12h3M11 12h9M4 18h11M19 18h1M15 3.5v5M9 9.5v5M17 15.5v5",
  teach: "M2 9l10-5 10 5-10 5zM6 11.5V17c3 3 9 3 12 0v-5.5",
  lots: "M6 3h9l4 4v14H6zM9 11h7M9 15h7",
  trends: "M3 4v16h18M7 15l4-5 3 3 6-7",
  alarms: "M12 3l10 18H2zM12 10v5M12 18v.1",
  fine: "M5 13l4 4L19 7",
  user: "M12 4a4 4 0 100 8 4 4 0 000-8M4 21c1-7 15-7 16 0",
  next: "M9 5l7 7-7 7",
  back: "M15 5l-7 7 7 7",
  up: "M5 15l7-7 7 7",
  shift: "M12 4l8 9h-4v7H8v-7H4z",
  erase: "M9 5h12v14H9l-7-7zM12 9l6 6M18 9l-6 6",
};

/** `what` is a tag with its classes, as in "div.card". The first child may be an object of attributes. */
export function h(what, ...children) {
  const [tag, ...classes] = what.split(".");
  const element = ["svg", "path"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const shown = new WeakMap();

/** Builds it again only if `data` has changed, since a button that is replaced under a finger loses its press. */
export function refill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) !== key) fill(element, build(data));
  shown.set(element, key);
}

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));
export const words = (title, detail) => h("span.words", h("strong", title), detail && h("small", detail));
export const facts = (pairs) =>
  h(
    "dl",
    pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
export const empty = (text) => h("p.empty", text);

export const number = (value, decimals = 0) =>
  value == null
    ? "–"
    : value.toLocaleString(language.locale, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
export const percent = (part, whole) => (whole ? `${number((100 * part) / whole, 1)} %` : "–");
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const alike = (a, b) => a?.toLowerCase() === b?.toLowerCase();

/** A question mark follows a time at which the line's clock was not known to be right. */
export const dated = ({ time, synchronised }) =>
  new Date(time).toLocaleString(isEnglish ? [] : language.locale, { dateStyle: "medium", timeStyle: "short" }) +
  (synchronised ? "" : " ?");
