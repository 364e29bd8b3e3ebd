// The gallery of recent items. It stands still until it is refreshed, so that a picture can be touched.

import { download, get, known, url } from "./api.js";
import { button, choices, explain, sheet } from "./controls.js";
import { empty, fill, h } from "./dom.js";
import { itemTile, markedSet } from "./items.js";
import { titleOf } from "./reasons.js";

const KINDS = [
  ["ejected", "Ejected"],
  ["accepted", "Accepted"],
];

export function rejectsScreen(visit) {
  const [bar, grid] = [h("div.bar"), h("div.pictures.scroll")];
  const pickLabel = () =>
    sheet("Show only", (close) => {
      const labels = [
        ...new Set([...(known.status.recipe?.classes ?? []), ...Object.keys(known.status.counts.labels)]),
      ];
      const all = button("All classes", () => close(null), "first");
      return h(
        "div.scroll",
        h(
          "div.bar.wrap",
          all,
          labels.map((label) => button(titleOf(label), () => close(label))),
        ),
      );
    });
  const show = async (kind, label) => {
    const filter = async () => {
      const picked = await pickLabel();
      if (picked !== undefined) await show(kind, picked);
    };
    fill(
      bar,
      choices(KINDS, kind, (other) => show(other, label)),
      button(label ? titleOf(label) : "All classes", filter, "grow"),
      !known.line?.has_carriers && button("Export marked", () => download(url("set.zip", { set: markedSet() }))),
      button("Show newest", () => show(kind, label), "first"),
    );
    const items = await get("items", { kind, ...(label && { label }) });
    fill(grid, items.length ? items.map((item) => itemTile(item)) : empty("There are none among the last items."));
    grid.scrollTop = 0;
  };
  visit.load(() => show("ejected", null)).catch(explain);
  return h("div.column", bar, grid);
}
