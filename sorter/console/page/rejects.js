// The gallery of recent items. It stands still until it is refreshed, so that a picture can be touched.

import { get, known } from "./api.js";
import { button, choices, explain, sheet } from "./controls.js";
import { empty, fill, h } from "./dom.js";
import { itemTile } from "./items.js";
import { t } from "./language.js";
import { marksBar } from "./marks.js";
import { titleOf } from "./reasons.js";

const KINDS = [
  ["ejected", t("Ejected")],
  ["accepted", t("Accepted")],
];

export function rejectsScreen(visit) {
  const [bar, grid] = [h("div.bar"), h("div.pictures.scroll")];
  const pickLabel = () =>
    sheet(t("Show only"), (close) => {
      const labels = [
        ...new Set([...(known.status.recipe?.classes ?? []), ...Object.keys(known.status.counts.labels)]),
      ];
      const all = button(t("All classes"), () => close(null), "first");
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
      button(label ? titleOf(label) : t("All classes"), filter, "grow"),
      button(t("Show newest"), () => show(kind, label), "first"),
    );
    const items = await get("items", { kind, ...(label && { label }) });
    fill(grid, items.length ? items.map((item) => itemTile(item)) : empty(t("There are none among the last items.")));
    grid.scrollTop = 0;
  };
  visit.load(() => show("ejected", null)).catch(explain);
  return h("div.column", bar, known.line && marksBar(visit), grid);
}
