// Throughput, yield and each defect's share, over time.

import { get } from "./api.js";
import { choices } from "./controls.js";
import { fill, h, number, sum } from "./dom.js";
import { t } from "./language.js";
import { titleOf } from "./reasons.js";

const EVERY_MS = 5000;
const SPANS = [
  [300, t("5 minutes")],
  [3600, t("1 hour")],
  [28_800, t("8 hours")],
];
const COLOURS = ["#1c5c9c", "#c2571a", "#7b4bb7", "#0e8a80", "#b8327d", "#5d6b78"];

export function trendsScreen(visit, span) {
  const [spanS, spanName] = SPANS.find(([seconds]) => seconds === +span) ?? SPANS[0];
  const charts = h("div.charts");
  visit.every(EVERY_MS, async () => {
    const points = await get("trends", { span_s: spanS });
    const series = (name, read) => ({ name, values: points.map((point) => [1 - point.ago_s / spanS, read(point)]) });
    const weight = ({ values }) => sum(values.map(([, value]) => value));
    const defects = [...new Set(points.flatMap((point) => Object.keys(point.defect_percent)))]
      .map((label) => series(titleOf(label), (point) => (point.yield_percent === null ? null : shareOf(label, point))))
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, COLOURS.length)
      .sort((a, b) => a.name.localeCompare(b.name));
    fill(
      charts,
      chart(t("Throughput, items a second"), [series("", (point) => point.items_per_s)], spanName),
      chart(t("Yield, %"), [series("", (point) => point.yield_percent)], spanName, 100),
      chart(t("Defects, % of items"), defects, spanName),
    );
  });
  return h(
    "div.column",
    h(
      "div.bar",
      h("h1", t("Trends")),
      choices(SPANS, spanS, (to) => (location.hash = `trends/${to}`)),
    ),
    charts,
  );
}

const shareOf = (label, point) => (Object.hasOwn(point.defect_percent, label) ? point.defect_percent[label] : 0);

/** The next round number that has a round half. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value) * unit;
}

/** With a `ceiling`, the scale hangs from that, and otherwise it stands on zero. */
function chart(title, lines, spanName, ceiling) {
  const all = lines.flatMap(({ values }) => values.map(([, value]) => value)).filter((value) => value !== null);
  const top = ceiling ?? roundUp(Math.max(0, ...all));
  const bottom = ceiling ? Math.max(top - roundUp(top - Math.min(top, ...all)), 0) : 0;
  const path = ({ values }, index) => {
    const shown = values.filter(([x]) => x >= 0);
    const steps = shown.map(([x, value], at) => {
      const place = `${100 * x} ${(100 * (top - value)) / (top - bottom)}`;
      return value === null ? "" : at && shown[at - 1][1] !== null ? `L${place}` : `M${place}h0`;
    });
    return h("path", { d: steps.join(""), stroke: COLOURS[index] });
  };
  const legend = ({ name }, index) => {
    const element = name && h("span.legend", name);
    if (element) element.style.setProperty("--colour", COLOURS[index]);
    return element;
  };
  const scale = [top, (top + bottom) / 2, bottom].map((value) => h("span", number(value, value % 1 ? 1 : 0)));
  const rules = h("path.rules", { d: "M0 0h100M0 50h100M0 100h100" });
  return h(
    "div.card.column.chart",
    h("div.bar.wrap", h("h2", title), lines.map(legend)),
    h(
      "div.plot",
      h("div", scale),
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
        rules,
        lines.map(path),
      ),
      h("div", h("span", t("{span} ago", { span: spanName })), h("span", t("now"))),
    ),
  );
}
