// What a rule can measure of an item's outline, and the histogram of recent items on which its limits are set.

import { get } from "./api.js";
import { explain } from "./controls.js";
import { empty, fill, h, percent } from "./dom.js";
import { exact, t, tn } from "./language.js";

export const MEASURES = {
  long_mm: { title: t("Length"), unit: "mm", least: 0, most: 10_000 },
  short_mm: { title: t("Width"), unit: "mm", least: 0, most: 10_000 },
  area_mm2: { title: t("Area"), unit: "mm²", least: 0, most: 100_000_000 },
  aspect: { title: t("Length to width"), unit: "", least: 0, most: 1000 },
  solidity: { title: t("Solidity"), unit: "", least: 0, most: 1 },
  red: { title: t("Red"), unit: "", least: 0, most: 255 },
  green: { title: t("Green"), unit: "", least: 0, most: 255 },
  blue: { title: t("Blue"), unit: "", least: 0, most: 255 },
};

const MOST_BARS = 60;
const STRAYS = 0.02;
const MARGIN = 0.4;

export const takenShare = (taken, items) =>
  tn("This rule takes {share} of the last {count} item.", "This rule takes {share} of the last {count} items.", items, {
    share: percent(taken, items),
  });

/** Bars of a round width, over nearly all the sorted `values` and a margin. */
function axisFor(values) {
  const strays = Math.round(STRAYS * values.length);
  const [low, high] = [values[strays], values.at(-1 - strays)];
  const margin = MARGIN * Math.max(high - low, high / 10, 0.01);
  const least = (high - low + 2 * margin) / MOST_BARS;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((each) => each * decade).find((each) => each >= least);
  const first = Math.max(Math.floor((low - margin) / step), 0);
  return { step, first, bars: Math.ceil((high + margin) / step) - first };
}

/** A touch moves the nearer limit. With none yet, the rule takes the end that is touched. */
function limitFor({ above, below }, value, values) {
  if (above != null && below != null) return value - above < below - value ? "above" : "below";
  if (above != null || below != null) return above != null ? "above" : "below";
  return value < values[values.length >> 1] ? "below" : "above";
}

function chart(rule, values, set) {
  const { step, first, bars } = axisFor(values);
  const edge = (bar) => +((first + bar) * step).toPrecision(6);
  const counts = Array(bars).fill(0);
  for (const value of values) counts[Math.min(Math.max(Math.floor(value / step) - first, 0), bars - 1)] += 1;
  const columns = counts.map(() => h("i"));
  // Square roots keep the few items at either end in sight.
  columns.forEach((column, bar) => (column.style.height = `${100 * Math.sqrt(counts[bar] / Math.max(...counts))}%`));
  const plot = h("div.bars", { role: "img", "aria-label": t("Recent items") }, columns);
  const caption = h("p");
  const show = ({ above, below }) => {
    const isSet = above != null || below != null;
    const takes = (value) => isSet && value > (above ?? -Infinity) && value < (below ?? Infinity);
    columns.forEach((column, bar) => column.classList.toggle("taken", takes(edge(bar + 0.5))));
    const taken = values.filter(takes).length;
    caption.textContent = isSet ? takenShare(taken, values.length) : t("Touch the chart where the limit should be.");
  };

  let held = null;
  const valueAt = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    return edge(Math.min(Math.max(Math.round((bars * (clientX - left)) / width), 1), bars));
  };
  const move = (event) => held && show({ ...rule, [held]: valueAt(event) });
  plot.addEventListener("pointerdown", (event) => {
    held = limitFor(rule, valueAt(event), values);
    plot.setPointerCapture(event.pointerId);
    move(event);
  });
  plot.addEventListener("pointermove", move);
  plot.addEventListener("pointerup", (event) => held && set(held, valueAt(event)));
  plot.addEventListener("pointercancel", () => {
    held = null;
    show(rule);
  });
  show(rule);
  const ticks = [0, bars / 2, bars].map((bar) => h("span", `${exact(edge(bar))} ${MEASURES[rule.measure].unit}`));
  return [plot, h("div.ticks", ticks), caption];
}

/** Gives a function that makes the histogram for a rule. Its `set` takes "above" or "below", and the new limit. */
export function histograms() {
  const read = new Map();
  return (rule, set) => {
    const { measure } = rule;
    const element = h("div.card.histogram");
    const show = (values) =>
      fill(element, values.length ? chart(rule, values, set) : empty(t("No item has been measured yet.")));
    const keep = ({ values }) => {
      read.set(measure, values);
      show(values);
    };
    if (read.get(measure)?.length) show(read.get(measure));
    else get("rule/measures", { measure }).then(keep, explain);
    return element;
  };
}
