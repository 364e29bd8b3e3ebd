// The main screen.

import { get, known, post } from "./api.js";
import { button, entry, toast } from "./controls.js";
import { empty, h, number, refill, sum } from "./dom.js";
import { clean } from "./header.js";
import { itemTile } from "./items.js";
import { stepper } from "./keys.js";
import { lanesStrip } from "./lanes.js";
import { language, t } from "./language.js";
import { liveView } from "./live.js";
import { itemsSorted, reasonsList, titleOf } from "./reasons.js";

const LATEST_EVERY_MS = 2500;
const STATUS_FOLLOWS_MS = 1500;
/** Rejects are counted before the good items beside them, and the first items of a run may be only partly seen. */
const LEAST_FOR_A_YIELD = 30;

export function runScreen(visit) {
  const [figures, links, jobs] = [h("div.bar.even"), h("div.bar.even"), h("div.bar.even")];
  const [latest, reasons] = [h("div.pictures"), h("div.card.why")];
  visit.watch((status) => {
    refill(figures, figuresOf(status), (all) =>
      all.map(([name, value, unit]) => h("div.card.figure", h("h2", name), h("strong", value), h("small", unit))),
    );
    refill(links, [status.recipe?.name, status.lot?.name], ([recipe, lot]) => [
      entry(recipe ?? t("None"), t("Recipe"), () => (location.hash = "recipes")),
      entry(lot ?? t("None"), t("Lot"), () => (location.hash = "lots")),
    ]);
    for (const each of links.querySelectorAll(".words")) each.classList.add("clipped");
    refill(reasons, status.lot?.counts ?? status.counts, reasonsList);
    refill(jobs, status.state, jobsIn);
  });
  visit.every(LATEST_EVERY_MS, async () => {
    const items = await get("items", { most: 4 });
    if (latest.matches(":active")) return;
    const tile = (item) => itemTile(item, titleOf(item.label));
    refill(latest, items, () => (items.length ? items.map(tile) : empty(t("None yet"))));
  });
  return h(
    "div.halves.run",
    h("div.column", liveView(visit), reasons, lanesStrip(visit)),
    h(
      "div.column",
      figures,
      links,
      speedControl(visit),
      h("div.card.column.latest", h("h2", t("Latest rejects")), latest),
      jobs,
    ),
  );
}

/** It shows a new speed before the status does, so that quick touches add up. */
function speedControl(visit) {
  const [element, actual] = [h("div"), h("span")];
  let [given, givenMs] = [0, -Infinity];
  const set = async (speed_mm_s) => {
    await post("speed", { speed_mm_s });
    [given, givenMs] = [speed_mm_s, performance.now()];
    show(known.status);
  };
  const show = (status) => {
    const values = { speed: number(Math.abs(status.speed_mm_s)), limit: status.limit && t(status.limit) };
    actual.textContent = status.limit
      ? t("Belt at {speed}, held by the {limit} limit", values)
      : t("Belt at {speed}", values);
    refill(element, performance.now() - givenMs < STATUS_FOLLOWS_MS ? given : status.set_speed_mm_s, (value) => {
      const step = 10 ** Math.floor(Math.log10(Math.max(known.line?.speed_mm_s ?? value, 10)) - 1);
      const range = { value, shown: `${number(value)} mm/s`, detail: actual, step, least: 1, most: 10_000 };
      return stepper(t("Belt speed in mm/s"), range, set);
    });
  };
  visit.watch(show);
  return element;
}

function figuresOf({ lately, lot, counts }) {
  const { accepted, ejected, missed } = lot?.counts ?? counts;
  const rejects = sum(Object.values(ejected));
  const sorted = itemsSorted(lot?.counts ?? counts);
  const brief = (value) =>
    value < 1e5 ? number(value) : value.toLocaleString(language.locale, { notation: "compact" });
  return [
    [t("Throughput"), number(lately?.items_per_s, lately?.items_per_s < 20 ? 1 : 0), t("per second")],
    [t("Yield"), sorted < LEAST_FOR_A_YIELD ? "–" : number((100 * accepted) / sorted, 1), t("% of this lot")],
    [t("Ejected"), brief(rejects), missed ? t("{count} missed", { count: brief(missed) }) : t("in this lot")],
  ];
}

function jobsIn(state) {
  if (state === "faulted") return button(t("See the fault, and reset"), () => (location.hash = "alarms"), "first");
  const drain = async () => {
    await post("drain");
    toast(t("The feeder is off. The line stops once the belt is empty."));
  };
  return [
    button(t("Drain and stop"), drain, "", { disabled: state !== "running" }),
    button(t("Clean the belt"), clean, "", { disabled: state !== "stopped" }),
  ];
}
